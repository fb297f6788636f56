package provider

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/davit-project/davit/devices/internal/dl"
	"github.com/davit-project/davit/internal/sys/files"
)

// A receipt is a file that the library writes its partitionResult straight into, followed by
// the boot's ID and the partition's ID, parent and template, with NULs between them.
// So a kill cannot lose a partition that no call lists.
const receiptSuffix = ".receipt1"

func (b *backend) mapReceipt(boot string, r record) ([]byte, error) {
	about := strings.Join([]string{boot, r.ID, r.Parent, r.Template}, "\x00")
	name := b.stateFile(receiptSuffix)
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
	r.Type = cmp.Or(partitionTypes[answer.Type], "unknown")
	for i := range answer.Env {
		if variable := dl.String(answer.Env[i][:]); variable != "" {
			r.Env = append(r.Env, variable)
		}
		if node := dl.String(answer.Nodes[i][:]); node != "" {
			r.Nodes = append(r.Nodes, node)
		}
	}
}

// rollBackReceipt removes the partition of a receipt that never reached the ledger.
func (b *backend) rollBackReceipt() error {
	receipt, err := os.ReadFile(b.stateFile(receiptSuffix))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	l, ledgerErr := b.readLedger()
	if err := errors.Join(err, ledgerErr); err != nil {
		return err
	}
	about := strings.Split(string(receipt[min(len(receipt), partitionResultSize):]), "\x00")
	if len(about) == 4 && about[0] == l.Boot {
		r := record{ID: about[1], Parent: about[2], Template: about[3]}
		r.fill(partitionResultIn(receipt))
		answered := r.UUID != "" || len(r.Env)+len(r.Nodes) > 0
		if answered && !slices.ContainsFunc(l.Partitions, func(other record) bool { return other.ID == r.ID }) {
			// From here on the ledger says that the removal has begun, so that a kill does not have it done twice.
			r.Removing = true
			begun := l
			begun.Partitions = append(slices.Clone(l.Partitions), r)
			if err := b.writeLedger(begun); err != nil {
				return errors.Join(err, b.remove(r), files.Remove(b.stateFile(receiptSuffix)))
			}
			if err := b.remove(r); err != nil {
				return err
			}
			return errors.Join(files.Remove(b.stateFile(receiptSuffix)), b.writeLedger(l))
		}
	}
	return files.Remove(b.stateFile(receiptSuffix))
}
