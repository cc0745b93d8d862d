"""Functions of data that the caller supplies: uniforms and covariance matrices."""
