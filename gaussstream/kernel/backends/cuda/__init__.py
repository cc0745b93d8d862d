"""The formulas at vector width 1, compiled to PTX for NVIDIA GPUs."""
