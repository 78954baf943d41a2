package main

// Go compiles huge_pages.c only if some file of the package imports "C".

import "C"
