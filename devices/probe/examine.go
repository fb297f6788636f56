package probe

import (
	"context"

	"github.com/davit-project/davit/devices"
)

var examine = define("examine the host", func(backend devices.Backend, _ struct{}) ([]devices.Concern, error) {
	if examiner, ok := backend.(devices.Examiner); ok {
		return examiner.Examine(), nil
	}
	return nil, nil
})

// Examine runs a back end's own checks, if it has any.
func (p *Prober) Examine(ctx context.Context, kind string) ([]devices.Concern, error) {
	c, err := p.child(kind)
	if err != nil {
		return nil, err
	}
	return examine.call(ctx, c, struct{}{})
}
