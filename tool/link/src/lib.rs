//! Links a Microkit system and the embedded kernel into one image.
