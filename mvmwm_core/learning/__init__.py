"""The updates of the encoder, the world model and the actor and critic, and export to ONNX."""
