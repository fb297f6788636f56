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
	// These three go from 0 to 1 too. The first is the share of time in which memory was read or written.
	MemoryUtilization  *float64 `json:"memoryUtilization,omitempty"`
	EncoderUtilization *float64 `json:"encoderUtilization,omitempty"`
	DecoderUtilization *float64 `json:"decoderUtilization,omitempty"`
	// MemoryReservedBytes are the driver's own, and not among MemoryUsedBytes.
	MemoryReservedBytes      *uint64     `json:"memoryReservedBytes,omitempty"`
	MemoryTemperatureCelsius *float64    `json:"memoryTemperatureCelsius,omitempty"`
	EnergyJoules             *float64    `json:"energyJoules,omitempty"`
	ComputeClockHertz        *float64    `json:"computeClockHertz,omitempty"`
	MemoryClockHertz         *float64    `json:"memoryClockHertz,omitempty"`
	Throttling               *Throttling `json:"throttling,omitempty"`
	// ECCErrors count from the loading of the driver, and RemappedRows over the card's life.
	ECCErrors    *MemoryErrors `json:"eccErrors,omitempty"`
	RemappedRows *MemoryErrors `json:"remappedRows,omitempty"`
	RemapFailed  bool          `json:"remapFailed,omitempty"`
	PCIeReplays  *uint64       `json:"pcieReplays,omitempty"`
	// Licensed is set for a virtual device that needs a licence.
	Licensed *bool `json:"licensed,omitempty"`
	// Some drivers count the bytes on the bus, and others sample the bytes a second.
	PCIeBytes *Traffic `json:"pcieBytes,omitempty"`
	PCIeRate  *Traffic `json:"pcieRate,omitempty"`

	Ports     []PortReading `json:"ports,omitempty"`
	Processes []Process     `json:"processes,omitempty"`
	// Extra holds metrics that only this vendor has, under its own names.
	Extra map[string]float64 `json:"extra,omitempty"`
}

// Throttling says what holds a device's clocks down.
type Throttling struct {
	Power bool `json:"power"`
	Heat  bool `json:"heat"`
	// Hardware is the card's own emergency brake, for either cause or for another.
	Hardware bool `json:"hardware"`
}

// MemoryErrors are counted by whether ECC could correct them.
type MemoryErrors struct {
	Corrected   uint64 `json:"corrected"`
	Uncorrected uint64 `json:"uncorrected"`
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
