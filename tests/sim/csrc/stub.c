// A driver library that only tells a container which build of it was loaded.
const char *sim_identity(void) { return SIM_IDENTITY; }
