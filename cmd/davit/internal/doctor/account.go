package doctor

import (
	"encoding/binary"
	"fmt"
	"os"
	"os/user"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/davit-project/davit/internal/lists"
)

// account is a user who may run a rootless engine.
type account struct {
	name     string
	uid, gid int
	groups   []int
}

// findAccount returns the named user, or else the caller, or else whoever called sudo.
func findAccount(name string) (account, error) {
	if name != "" {
		return lookUpAccount(name)
	}
	if os.Getuid() == 0 {
		who, _ := lookUpAccount(os.Getenv("SUDO_USER")) // root, if there is none
		return who, nil
	}
	// The process's own groups count, since a new one takes effect only at the next login.
	groups, err := os.Getgroups()
	who := account{name: strconv.Itoa(os.Getuid()), uid: os.Getuid(), gid: os.Getgid(), groups: groups}
	if known, err := user.Current(); err == nil {
		who.name = known.Username
	}
	return who, err
}

func lookUpAccount(name string) (account, error) {
	known, err := user.Lookup(name)
	if err != nil {
		return account{}, fmt.Errorf("/etc/passwd has no user %q; run `davit doctor` as that user", name)
	}
	number := func(id string) int {
		n, _ := strconv.Atoi(id) // package user has checked it
		return n
	}
	groups, err := known.GroupIds()
	return account{name, number(known.Uid), number(known.Gid), lists.Map(groups, number)}, err
}

func groupName(gid int) string {
	if group, err := user.LookupGroupId(strconv.Itoa(gid)); err == nil {
		return group.Name
	}
	return strconv.Itoa(gid)
}

// aclEntry is the kernel's struct posix_acl_xattr_entry.
type aclEntry struct {
	Tag, Permissions uint16
	ID               uint32
}

// aclOf returns what a node's access list gives this user, as logind does for a desktop session.
func (a account) aclOf(path string) uint32 {
	const namedUser = 0x02 // ACL_USER
	var acl struct {
		Version uint32
		Entries [512]aclEntry
	}
	data := make([]byte, binary.Size(acl))
	_, _ = unix.Getxattr(path, "system.posix_acl_access", data) // a node without a list leaves zeros
	_, _ = binary.Decode(data, binary.LittleEndian, &acl)
	entry, _ := lists.Find(acl.Entries[:], func(e aclEntry) bool { return e.Tag == namedUser && int(e.ID) == a.uid })
	return uint32(entry.Permissions)
}
