# make_inputs.py writes the three files.
datasets:
  weather: {task: forecast, arrays: weather.npz, calibration: earlier.npz}

models:
  next-hour: {source: forecast.onnx, dataset: weather}

backends:
  onnxruntime:
  numpy:
  einsum: {use: numpy, product: einsum}

precisions: [fp32, fp16]
