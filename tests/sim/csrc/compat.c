// An image's own libcuda. With FITS, it has the note that lists the drivers that it works with.
// TEXT gives the whole note instead.
const char *sim_identity(void) { return SIM_IDENTITY; }

#ifdef FITS
#define TEXT "{\"Format\":1,\"CUDA Version\":\"12.8\",\"Driver\":[" FITS "]}"
#endif
#ifdef TEXT
__attribute__((used, aligned(4), section(".note.cuda.fwd_compatibility"))) static const struct {
	unsigned owner_size, text_size, type;
	char owner[20], text[sizeof TEXT];
} note = {sizeof "NVIDIA Corporation", sizeof TEXT, 1, "NVIDIA Corporation", TEXT};
#endif
