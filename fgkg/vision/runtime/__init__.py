"""Loads, compiles and runs networks."""

import os

# ONNX Runtime and the Hugging Face client report usage unless told not to before they load.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
# By default, transformers may download native code for the layers of a model on a GPU, and run it.
os.environ["USE_HUB_KERNELS"] = "NO"
