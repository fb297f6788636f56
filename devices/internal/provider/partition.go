package provider

import (
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/sys/files"
)

func (b *backend) partitions(parents []devices.Device) ([]devices.Device, error) {
	l, err := b.readLedger()
	if err != nil {
		return nil, err
	}
	var found []devices.Device
	for _, r := range lists.Filter(l.Partitions, record.stays) {
		if at := slices.IndexFunc(parents, func(d devices.Device) bool { return d.UUID == r.Parent }); at >= 0 {
			partition, err := b.partition(parents[at], r)
			if err != nil {
				return nil, fmt.Errorf("partition %s: %w", partition.Name, err)
			}
			// A library that numbers partitions within one process repeats its UUIDs.
			if slices.ContainsFunc(found, func(other devices.Device) bool { return other.UUID == partition.UUID }) {
				partition.UUID = ""
			}
			found = append(found, partition)
		}
	}
	return found, nil
}

func (b *backend) partition(parent devices.Device, r record) (devices.Device, error) {
	device := devices.Device{
		Name: parent.Name + ":" + strconv.Itoa(r.Number), Model: parent.Model, NUMANode: parent.NUMANode,
		Access:    devices.Access{Env: map[string]string{}},
		Partition: &devices.Partition{Parent: parent.Name, Type: "partition", Template: r.Template, ID: r.ID},
	}
	if r.UUID != parent.UUID {
		device.UUID = r.UUID
	}
	if parent.Can(devices.CanLimit) {
		device.Abilities = []devices.Ability{devices.CanLimit}
	}
	if r.Type != "" {
		device.Properties = map[string]string{"partitionType": r.Type}
	}
	if len(r.Nodes) == 0 {
		device.Health = parent.Health
		// The parent's node opens the whole device. A partition of the first release has had it since it was made.
		if b.block.ShareParentNode || r.Type == "" {
			device.Nodes = parent.Nodes
			device.ContainerPaths = parent.ContainerPaths
		}
	}
	for _, node := range r.Nodes {
		onHost, inContainer, renamed := strings.Cut(node, "=")
		if !renamed {
			inContainer = onHost
		}
		if err := b.addNode(&device, onHost, inContainer); err != nil {
			return device, err
		}
	}
	for _, variable := range r.Env {
		name, value, ok := strings.Cut(variable, "=")
		switch {
		case !ok || name == "" || strings.ContainsFunc(name, func(r rune) bool { return r <= ' ' || r > '~' }):
			return device, fmt.Errorf("the variable %q is not NAME=value; fix the library", variable)
		case value != "" && (name == b.block.ListEnv || strings.HasSuffix(name, "VISIBLE_DEVICES")):
			device.ListItems = append(device.ListItems, devices.ListItem{Variable: name, Value: value})
		default:
			device.Env[name] = value
		}
	}
	return device, nil
}

func (b *backend) Templates(devices.Device) ([]devices.Template, error) {
	return lists.Map(b.block.Templates, func(name string) devices.Template { return devices.Template{Name: name} }), nil
}

func (b *backend) CreatePartitions(parent devices.Device, template string, _ int) error {
	l, err := b.readLedger()
	if err := errors.Join(err, b.open()); err != nil {
		return err
	}
	r := record{Parent: parent.UUID, Template: template, ID: rand.Text()}
	takesNumber := func(other record) bool { return other.Parent == r.Parent && other.Number == r.Number }
	for slices.ContainsFunc(l.Partitions, takesNumber) {
		r.Number++
	}
	receipt, err := b.mapReceipt(l.Boot, r)
	if err != nil {
		return fmt.Errorf("cannot record the partition: %w; run this as root, or set state_dir", err)
	}
	defer func() { _ = unix.Munmap(receipt) }()
	answer := partitionResultIn(receipt)
	if result := b.library.assign(template, parent.UUID, answer); result != success {
		return errors.Join(b.library.failure("AccelAssignPartition", result), files.Remove(b.stateFile(receiptSuffix)))
	}
	r.fill(answer)
	_, err = b.partition(parent, r)
	if err == nil {
		l.Partitions = append(l.Partitions, r)
		err = b.writeLedger(l)
	}
	// This removes the receipt, and the partition too unless the ledger has it.
	return errors.Join(err, b.rollBackReceipt())
}

func (b *backend) Mend(devices.Device) error {
	return errors.Join(b.rollBackReceipt(), b.finishRemovals())
}

// finishRemovals ends the removals that were cut short, which may or may not have taken effect.
// To repeat one by its template could take another partition, so that waits until the device has no other such.
func (b *backend) finishRemovals() error {
	l, err := b.readLedger()
	if err != nil {
		return err
	}
	for _, r := range slices.DeleteFunc(slices.Clone(l.Partitions), record.stays) {
		if err := b.open(); err != nil {
			return err
		}
		others := lists.Filter(l.Partitions, func(other record) bool { return other.stays() && other.Parent == r.Parent })
		answer := notFound
		// The library may give a removed partition's UUID to a later one.
		if !r.ByTemplate && !slices.ContainsFunc(others, func(other record) bool { return other.UUID == r.UUID }) {
			answer = b.library.remove(r.UUID, r.Parent)
		}
		mustWait := answer.isUnknownName() &&
			slices.ContainsFunc(others, func(other record) bool { return other.Template == r.Template })
		if answer.isUnknownName() && !mustWait {
			answer = b.library.remove(r.Template, r.Parent)
		}
		if answer != success && !answer.isUnknownName() {
			return b.library.failure("AccelRemovePartition", answer)
		}
		l.Partitions = lists.Filter(l.Partitions, func(other record) bool { return other.ID != r.ID })
		if mustWait {
			r.ByTemplate = true
			l.Partitions = append(l.Partitions, r)
		}
		if err := b.writeLedger(l); err != nil {
			return err
		}
	}
	return nil
}

func (b *backend) DeletePartition(_, partition devices.Device) error {
	l, err := b.readLedger()
	at := slices.IndexFunc(l.Partitions, func(r record) bool { return r.ID == partition.Partition.ID })
	if at < 0 {
		return err
	}
	l.Partitions[at].Removing = true
	if err := b.writeLedger(l); err != nil {
		return err
	}
	if err := b.remove(l.Partitions[at]); err != nil {
		l.Partitions[at].Removing = false
		return errors.Join(err, b.writeLedger(l))
	}
	l.Partitions = slices.Delete(l.Partitions, at, at+1)
	if err := b.writeLedger(l); err != nil {
		return err
	}
	return b.finishRemovals()
}

// isUnknownName reports whether AccelRemovePartition did not know the name that it was given.
func (r result) isUnknownName() bool { return r == notFound || r == invalid }

// remove serves both readings of the call: TensorFusion passes the partition's UUID, and its header
// asks for the template. A partition that is not found under either is gone already.
func (b *backend) remove(r record) error {
	if err := b.open(); err != nil {
		return err
	}
	byUUID := b.library.remove(r.UUID, r.Parent)
	result := byUUID
	if byUUID.isUnknownName() {
		result = b.library.remove(r.Template, r.Parent)
	}
	if result == notFound || result == invalid && byUUID == notFound {
		return nil
	}
	return b.library.failure("AccelRemovePartition", result)
}
