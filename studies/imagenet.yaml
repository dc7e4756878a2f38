# yaml-language-server: $schema=../scripts/edgebench/study/schema.json
# ResNet-18 and ResNet-50 on your copy of ImageNet:
#   EDGEBENCH_DATA=/data ./run -d /tmp/imagenet --configfile studies/imagenet.yaml

datasets:
  imagenet:
    images: $EDGEBENCH_DATA/imagenet-val
    labels: $EDGEBENCH_DATA/imagenet-val/labels.csv  # file,label with classes in synset order
    calibration: $EDGEBENCH_DATA/imagenet-calibration
    limit: 5000

models:
  resnet18: {source: "hf://timm/resnet18.a1_in1k", dataset: imagenet}
  resnet50: {source: "hf://timm/resnet50.a1_in1k", dataset: imagenet}

backends: [onnxruntime, litert, tvm]
precisions: [fp32, int8]
