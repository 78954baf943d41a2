package main

// This has go build compile huge_pages.c.

import "C"
