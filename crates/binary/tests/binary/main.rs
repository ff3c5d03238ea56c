mod bundles;
mod code_objects;
mod contents;
mod files;
mod fit;
mod fuzz;
