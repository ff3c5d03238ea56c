//! What a GPU is: targets, the catalogue, machines and visibility masks.
