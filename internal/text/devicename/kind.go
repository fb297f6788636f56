package devicename

import (
	"fmt"
	"strings"

	"tags.cncf.io/container-device-interface/pkg/parser"
)

// Kind is a CDI kind, such as vendor.com/gpu, in the one form that Davit compares: lower case, with no space around it.
// Whatever a user types becomes a Kind where it enters, so that == and map keys work everywhere after that.
//
// Specs and the inventory hold plain strings. Those keep the spelling that defined the kind, which engines require.
type Kind string

// KindOf returns the Kind that a name stands for. It does not check the syntax.
func KindOf(name string) Kind { return Kind(strings.ToLower(strings.TrimSpace(name))) }

// ParseKind is KindOf for a name that has to follow CDI's syntax.
func ParseKind(typed string) (Kind, error) {
	if err := CheckKind(strings.TrimSpace(typed)); err != nil {
		return "", err
	}
	return KindOf(typed), nil
}

// CheckKind applies ParseKind's rule to a name that is stored as it is, so it allows no space around the name.
func CheckKind(name string) error {
	// A kind is part of file names, which have at most 255 bytes.
	const maxLength = 200
	vendor, class := parser.ParseQualifier(name)
	// The library panics on a vendor or class of one letter.
	if len(vendor) < 2 || len(class) < 2 || len(name) > maxLength ||
		parser.ValidateVendorName(vendor) != nil || parser.ValidateClassName(class) != nil {
		return fmt.Errorf("%.80q is not a kind like vendor.com/gpu", name)
	}
	return nil
}

// Is reports whether a name from a spec or the inventory stands for this kind.
func (k Kind) Is(name string) bool { return KindOf(name) == k }

// ParseQualified splits a name such as vendor.com/gpu=0.
func ParseQualified(typed string) (kind Kind, name string, err error) {
	typedKind, name, _ := strings.Cut(strings.TrimSpace(typed), "=")
	if kind, err = ParseKind(typedKind); err != nil || name == "" {
		return "", "", fmt.Errorf("%.80q is not a device; write it like vendor.com/gpu=0", typed)
	}
	return kind, name, nil
}
