"""`move`: handing clusters from one home to another, or to and from a directory."""
