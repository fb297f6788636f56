package provider

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/internal/dl"
	"github.com/davit-project/davit/internal/sys/files"
)

func (b *backend) partitions(parents []devices.Device) ([]devices.Device, error) {
	l, err := b.readLedger()
	if err != nil {
		return nil, err
	}
	var found []devices.Device
	for _, r := range l.Partitions {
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
	// One that is chosen by variables alone is reached through its parent's node.
	if len(r.Nodes) == 0 {
		device.Nodes, device.ContainerPaths, device.Health = parent.Nodes, parent.ContainerPaths, parent.Health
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
	var templates []devices.Template
	for _, name := range b.block.Templates {
		templates = append(templates, devices.Template{Name: name})
	}
	return templates, nil
}

// A receipt is a file that the library writes its partitionResult straight into, followed by
// the partition's ID, parent and template. So a kill cannot lose a partition that no call lists.
const receiptSuffix = ".receipt1"

func (b *backend) CreatePartitions(parent devices.Device, template string, _ int) error {
	l, err := b.readLedger()
	if err = errors.Join(err, b.reopen()); err != nil {
		return err
	}
	r := record{Parent: parent.UUID, Template: template, ID: rand.Text()}
	for slices.ContainsFunc(l.Partitions, func(other record) bool { return other.Parent == r.Parent && other.Number == r.Number }) {
		r.Number++
	}
	receipt, err := b.mapReceipt(strings.Join([]string{l.Boot, r.ID, r.Parent, r.Template}, "\x00"))
	if err != nil {
		return fmt.Errorf("cannot record the partition: %w; run this as root, or set state_dir", err)
	}
	defer func() { _ = unix.Munmap(receipt) }()
	answer := partitionResultIn(receipt)
	if result := b.library.assign(template, parent.UUID, answer); result != success {
		return errors.Join(b.library.failure("AccelAssignPartition", result), files.Remove(b.stateFile(receiptSuffix)))
	}
	r.fill(answer)
	if _, err = b.partition(parent, r); err == nil {
		l.Partitions = append(l.Partitions, r)
		err = b.writeLedger(l)
	}
	// This removes the receipt, and the partition too unless the ledger has it.
	return errors.Join(err, b.settleReceipt())
}

func (b *backend) mapReceipt(about string) ([]byte, error) {
	name := b.stateFile(receiptSuffix)
	if err := files.MkdirAll(filepath.Dir(name)); err != nil {
		return nil, err
	}
	if err := files.Write(name, append(make([]byte, partitionResultSize), about...), 0o600); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(name, os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return unix.Mmap(int(file.Fd()), 0, partitionResultSize, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
}

func (r *record) fill(answer *partitionResult) {
	r.UUID = dl.String(answer.UUID[:])
	for i := range answer.Env {
		if variable := dl.String(answer.Env[i][:]); variable != "" {
			r.Env = append(r.Env, variable)
		}
		if node := dl.String(answer.Nodes[i][:]); node != "" {
			r.Nodes = append(r.Nodes, node)
		}
	}
}

func (b *backend) Mend(devices.Device) error {
	return errors.Join(b.settleReceipt(), b.finishRemovals())
}

// finishRemovals ends a removal that was cut short. A library that removes by template cannot
// say whether that one took effect, so there the only known state is without any of that template.
func (b *backend) finishRemovals() error {
	l, err := b.readLedger()
	at := slices.IndexFunc(l.Partitions, func(r record) bool { return r.Removing })
	if at < 0 {
		return err
	}
	if err := b.reopen(); err != nil {
		return err
	}
	r := l.Partitions[at]
	alike := func(other record) bool { return other.Parent == r.Parent && other.Template == r.Template }
	result, byTemplate := b.library.remove(r.UUID, r.Parent), 0
	if result == notFound || result == invalid {
		for _, other := range l.Partitions {
			if alike(other) {
				if result = b.library.remove(r.Template, r.Parent); result != success {
					break
				}
				byTemplate++
			}
		}
	}
	if result != success && result != notFound && result != invalid {
		return b.library.failure("AccelRemovePartition", result)
	}
	l.Partitions = slices.DeleteFunc(l.Partitions, func(other record) bool { return other.ID == r.ID || byTemplate > 0 && alike(other) })
	return b.writeLedger(l)
}

// settleReceipt removes the partition of a receipt that never reached the ledger.
func (b *backend) settleReceipt() error {
	receipt, err := os.ReadFile(b.stateFile(receiptSuffix))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	l, ledgerErr := b.readLedger()
	if err = errors.Join(err, ledgerErr); err != nil {
		return err
	}
	if about := strings.Split(string(receipt[min(len(receipt), partitionResultSize):]), "\x00"); len(about) == 4 && about[0] == l.Boot {
		r := record{ID: about[1], Parent: about[2], Template: about[3]}
		r.fill(partitionResultIn(receipt))
		answered := r.UUID != "" || len(r.Env)+len(r.Nodes) > 0
		if answered && !slices.ContainsFunc(l.Partitions, func(other record) bool { return other.ID == r.ID }) {
			if err := b.remove(r); err != nil {
				return err
			}
		}
	}
	return files.Remove(b.stateFile(receiptSuffix))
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
	return b.writeLedger(l)
}

// remove serves both readings of the call: TensorFusion passes the partition's UUID, and its header
// asks for the template. A partition that is not found under either is gone already.
func (b *backend) remove(r record) error {
	if err := b.reopen(); err != nil {
		return err
	}
	byUUID := b.library.remove(r.UUID, r.Parent)
	result := byUUID
	if byUUID == notFound || byUUID == invalid {
		result = b.library.remove(r.Template, r.Parent)
	}
	if result == success || result == notFound || result == invalid && byUUID == notFound {
		return nil
	}
	return b.library.failure("AccelRemovePartition", result)
}
