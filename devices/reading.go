package devices

// Reading is one device's metrics at one moment.
type Reading struct {
	// Device is a Name.
	Device string `json:"device"`
	// Utilization goes from 0 to 1.
	Utilization        *float64 `json:"utilization,omitempty"`
	MemoryUsedBytes    *uint64  `json:"memoryUsedBytes,omitempty"`
	PowerWatts         *float64 `json:"powerWatts,omitempty"`
	TemperatureCelsius *float64 `json:"temperatureCelsius,omitempty"`
	// Some drivers count the bytes on the bus, and others sample the bytes a second.
	PCIeBytes *Traffic `json:"pcieBytes,omitempty"`
	PCIeRate  *Traffic `json:"pcieRate,omitempty"`

	Ports     []PortReading `json:"ports,omitempty"`
	Processes []Process     `json:"processes,omitempty"`
	// Extra holds metrics that only this vendor has, under its own names.
	Extra map[string]float64 `json:"extra,omitempty"`
}

// Traffic is seen from the device.
type Traffic struct {
	Received    uint64 `json:"received"`
	Transmitted uint64 `json:"transmitted"`
}

// PortReading is one end of a fabric link.
type PortReading struct {
	Port  int      `json:"port"`
	Up    bool     `json:"up"`
	Bytes *Traffic `json:"bytes,omitempty"`
	// Errors counts by type, such as replay.
	Errors map[string]uint64 `json:"errors,omitempty"`
}

// Process is a user of a device.
type Process struct {
	PID         int     `json:"pid"`
	MemoryBytes *uint64 `json:"memoryBytes,omitempty"`
	// MemoryReservedBytes are set aside for the process, whether it uses them or not.
	MemoryReservedBytes *uint64 `json:"memoryReservedBytes,omitempty"`
	// Utilization goes from 0 to 1.
	Utilization        *float64 `json:"utilization,omitempty"`
	ActiveComputeUnits *uint64  `json:"activeComputeUnits,omitempty"`
}
