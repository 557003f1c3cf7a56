"""Finds faces and reads how they are perceived. Internal."""

import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # onnxruntime reads it once, on import
