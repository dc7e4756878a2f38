# yaml-language-server: $schema=../scripts/edgebench/study/schema.json
# Classifiers as they are shipped: MLPerf Tiny's ResNet-8 in three files, and a uint8 MobileNetV3.
#   EDGEBENCH_DATA=/data ./run -d /tmp/tiny --configfile studies/tiny.yaml

datasets:
  cifar10:
    images: $EDGEBENCH_DATA/cifar10-test  # a folder for each class
    calibration: $EDGEBENCH_DATA/cifar10-calibration
  imagenet:
    images: $EDGEBENCH_DATA/imagenet-val
    labels: $EDGEBENCH_DATA/imagenet-val/labels.csv
    classes: $EDGEBENCH_DATA/imagenet-classes.csv
    calibration: $EDGEBENCH_DATA/imagenet-calibration

models:
  resnet8-h5: {source: $EDGEBENCH_DATA/models/pretrainedResnet.h5, dataset: cifar10}
  resnet8-tflite: {source: $EDGEBENCH_DATA/models/pretrainedResnet.tflite, dataset: cifar10}
  resnet8-quantized: {source: $EDGEBENCH_DATA/models/pretrainedResnet_quant.tflite, dataset: cifar10}
  mobilenet-v3-small:
    source: $EDGEBENCH_DATA/models/mobilenet_v3_small_1.0_224.uint8.tflite
    dataset: imagenet
    preprocess: {resize: center_crop, crop: 0.875}

backends: [onnxruntime, litert, tvm]
precisions: [fp32, int8]

exclude:  # a file that is already quantized has no other precision
  - {model: resnet8-quantized, precision: fp32}
  - {model: mobilenet-v3-small, precision: fp32}
