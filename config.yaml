# yaml-language-server: $schema=scripts/edgebench/study/schema.json
# The default study. docs/configuration.md explains every key.

datasets:
  photos: {example: photos}  # 20 labelled ImageNet photos: too few to show a small loss
  digits: {example: digits}  # 1,000 MNIST digits that the network below never saw
  # mine:
  #   images: data/val             # class-named folders, or any tree with `labels`
  #   labels: data/val/labels.csv  # file,label
  #   calibration: data/calibration

models:
  resnet18:
    source: hf://timm/resnet18.a1_in1k  # brings its preprocessing
    dataset: photos
  mobilenet-v3-small:
    source: examples/digits.py:train
    dataset: digits
  # mine:
  #   source: models/mine.onnx
  #   dataset: mine
  #   preprocess: {resize: center_crop, crop: 0.875, scale: 255,
  #                mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225]}

backends: [onnxruntime, litert, tvm]
precisions: [fp32, fp16, int8]

max_drop: 0.01  # allowed loss, as a share of the reference's quality
