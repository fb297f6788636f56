package ociconfig

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/davit-project/davit/hook/internal/rundavit"
	"github.com/davit-project/davit/internal/request"
	"github.com/davit-project/davit/internal/spec/hookcall"
	"github.com/davit-project/davit/internal/state/holds"
)

// HoldCalls returns the arguments of the config's hooks that take exclusive devices.
func (c *Container) HoldCalls() (calls [][]string) {
	for _, hook := range c.Hooks[createContainer] {
		if hookcall.IsHold(hook.Args) {
			calls = append(calls, hook.Args)
		}
	}
	return calls
}

// reserved returns the free devices of a kind that an earlier pass has chosen for the container.
func (c *Container) reserved(kind string) (names []string) {
	for _, args := range c.HoldCalls() {
		hold, _ := hookcall.ParseHold(args) // the hook itself reports what it cannot read
		for _, device := range hold.Devices {
			if hold.Token != "" && strings.EqualFold(device.Kind, kind) {
				names = append(names, device.Name)
			}
		}
	}
	return names
}

// chooseFree turns a request for free devices into one for those that it reserves.
func (p *planner) chooseFree(q *request.Request) error {
	count, named, err := q.Free()
	if err != nil || count == 0 {
		return err
	}
	if p.asking.Template(q.Kind).Value != "" {
		return errors.New("free devices do not go with a template; ask for `all`, of which the first with room is taken")
	}
	chosen := p.reserved(q.Kind)
	if len(chosen) == 0 {
		if chosen, err = p.reserve(q.Kind, count, named); err != nil {
			return err
		}
	}
	q.Names = slices.Concat(named, chosen)
	return nil
}

// reserve has davit choose, because only a driver knows its devices' health and links.
// It adds the hook that turns the reservation into the container's hold.
func (p *planner) reserve(kind string, count int, beside []string) ([]string, error) {
	own, err := p.ownSpec(kind)
	if err != nil {
		return nil, err
	}
	globals, _, err := p.davitFlags(own)
	if err != nil {
		return nil, err
	}
	// One token serves all of a container's kinds, so that its hold ends all their reservations.
	if p.token == "" {
		p.token = holds.NewToken()
		p.undo = append(p.undo, func() { holds.Default.Cancel(p.token) })
	}
	creator := strconv.Itoa(cmp.Or(p.options.Creator, os.Getpid()))
	command := []string{"reserve", "--", creator, p.token, kind, strconv.Itoa(count)}
	answer, err := rundavit.Call{Args: slices.Concat([]string{rundavit.Program}, globals, command, beside)}.Run()
	if err != nil {
		return nil, fmt.Errorf("cannot have free devices of %s: %w", own.Spec.Kind, err)
	}
	hold := hookcall.Hold{Token: p.token}
	var names []string
	for spelled := range strings.FieldsSeq(answer) {
		device, err := holds.ParseDevice(spelled)
		if err != nil {
			return nil, err
		}
		hold.Devices = append(hold.Devices, device)
		names = append(names, device.Name)
	}
	p.edits.Hooks = append(p.edits.Hooks, *hookcall.Hook(own.Spec.ContainerEdits.Hooks[0].Path, hold.Args()))
	return names, nil
}
