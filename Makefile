modules:
	true
