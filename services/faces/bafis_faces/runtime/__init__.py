"""Where the face networks run: onnxruntime or Triton, and the threads that feed them."""
