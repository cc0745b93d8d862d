"""Values in, values out. No formula uses a pointer or a fixed vector width, so every backend can compile them."""
