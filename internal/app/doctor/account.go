package doctor

import (
	"encoding/binary"
	"fmt"
	"os"
	"os/user"
	"strconv"

	"golang.org/x/sys/unix"
)

// account is a user who may run a rootless engine.
type account struct {
	name     string
	uid, gid uint32
	groups   []uint32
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
	who := account{name: strconv.Itoa(os.Getuid()), uid: uint32(os.Getuid()), gid: uint32(os.Getgid())}
	if known, err := user.Current(); err == nil {
		who.name = known.Username
	}
	groups, err := os.Getgroups()
	for _, group := range groups {
		who.groups = append(who.groups, uint32(group))
	}
	return who, err
}

func lookUpAccount(name string) (account, error) {
	known, err := user.Lookup(name)
	if err != nil {
		return account{}, fmt.Errorf("/etc/passwd has no user %q; run `davit doctor` as that user", name)
	}
	number := func(id string) uint32 {
		n, _ := strconv.ParseUint(id, 10, 32) // package user has checked it
		return uint32(n)
	}
	who := account{name: name, uid: number(known.Uid), gid: number(known.Gid)}
	groups, err := known.GroupIds()
	for _, group := range groups {
		who.groups = append(who.groups, number(group))
	}
	return who, err
}

func groupName(gid uint32) string {
	id := strconv.FormatUint(uint64(gid), 10)
	if group, err := user.LookupGroupId(id); err == nil {
		return group.Name
	}
	return id
}

// aclOf returns what a node's access list gives this user, as logind does for a desktop session.
func (a account) aclOf(path string) (permissions uint32, listed bool) {
	const header, entrySize, namedUser = 4, 8, 0x02
	list := make([]byte, 4096)
	size, err := unix.Getxattr(path, "system.posix_acl_access", list)
	for at := header; err == nil && at+entrySize <= size; at += entrySize {
		if binary.LittleEndian.Uint16(list[at:]) == namedUser && binary.LittleEndian.Uint32(list[at+4:]) == a.uid {
			return uint32(binary.LittleEndian.Uint16(list[at+2:])), true
		}
	}
	return 0, false
}
