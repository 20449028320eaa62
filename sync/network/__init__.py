"""Finding peers and keeping connections to them."""
