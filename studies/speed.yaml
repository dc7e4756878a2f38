# yaml-language-server: $schema=../scripts/edgebench/study/schema.json
# How fast would these be, before anyone trains them? Random weights give speed, and no quality.
#   EDGEBENCH_DATA=/data ./run -d /tmp/speed --configfile studies/speed.yaml

models:
  yolov4:
    source: $EDGEBENCH_DATA/models/yolov4.cfg
    weights: random
    preprocess: {size: 416}
  mobilenet-v3-large:
    source: examples/mobilenet.py:large
    weights: random

backends: [onnxruntime, litert, tvm]
precisions: [fp32, int8]
