"""What `adjgen show`, `bench` and `verify` find out about an op."""
