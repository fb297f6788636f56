package devices

// Davit's own kinds, which belong to no vendor.
const (
	// AccelKind and RenderKind have the accel nodes and the DRM render nodes that no other kind claims.
	AccelKind  = "davit.dev/accel"
	RenderKind = "davit.dev/render"
	// AnyGPUKind has no devices of its own. Its names stand for the GPUs of the other kinds.
	AnyGPUKind = "davit.dev/gpu"
	// RDMAKind has network cards.
	RDMAKind = "davit.dev/rdma"
)

// Integrated is a key of Properties. It is "true" for a GPU that is built into the processor and shares its memory.
const Integrated = "integrated"

// Keys of an RDMA card's Properties.
const (
	// PortState is "active" if the card has a port that carries traffic.
	PortState = "state"
	// PortRate starts with gigabits a second, such as "400 Gb/sec (4X NDR)".
	PortRate = "rate"
)

// IsVendors reports whether the kind is one vendor's accelerators.
func (k Kind) IsVendors() bool {
	return k.Name != AccelKind && k.Name != RenderKind && k.Name != RDMAKind
}
