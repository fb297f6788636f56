package devices

// Ability is something beyond discovery that a back end can do with a device.
type Ability string
