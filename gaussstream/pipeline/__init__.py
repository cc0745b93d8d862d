"""From a stream's fields to its values: keys, stages and the sampler."""
