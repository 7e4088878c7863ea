// A part of the system that the port does not use, so that only a user's code can have it linked.
void *xEventGroupCreate(void) { return 0; }
