package doctor

import (
	"slices"

	"tags.cncf.io/container-device-interface/specs-go"

	"github.com/davit-project/davit/cmd/davit/internal/engines"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/spec/hookcall"
	"github.com/davit-project/davit/internal/spec/specdir"
	"github.com/davit-project/davit/internal/sys/programs"
)

var restartDocker = sudo("systemctl", "restart", "docker").
	withNote("it looks for " + hookcall.GPUsHook + " when it starts")

// checkGPUsFlag sets byGPUs for a Docker on which `docker run --gpus` works, and otherwise says why it does not.
func (c *checker) checkGPUsFlag(n *engine) {
	way := n.Release().GPUs
	usesHook := way == engines.GPUsByHook || way == engines.GPUsByCDIOrHook
	if !usesHook || len(c.inventory.OfKind(hookcall.NVIDIAKind)) == 0 {
		return
	}
	const cannot = "`docker run --gpus` cannot work: "
	spec, hasSpec := lists.Find(c.specs, func(file specdir.File) bool { return file.Spec.Kind == hookcall.NVIDIAKind })
	hook := programs.RealName(hookcall.GPUsHook)
	switch {
	case way == engines.GPUsByCDIOrHook && n.byCDI && hasSpec && programs.Find(hookcall.NVIDIAProgram) != "":
		c.report(OK, "gpus-flag", n.String(), "it serves --gpus by CDI")
		n.byGPUs = true
	case hook == "":
		problem := cannot + "there is no " + hookcall.GPUsHook + " on PATH"
		if way == engines.GPUsByCDIOrHook {
			problem += `, so Docker may answer "AMD CDI spec not found"`
		}
		own, _ := programs.Sibling(hookcall.Program) // an error spoils only the suggested command
		link := sudo("ln", "-sf", own, "/usr/local/bin/"+hookcall.GPUsHook).then(restartDocker)
		c.report(Warning, "gpus-flag", n.String(), problem, link.withNote("the package davit-nvidia-compat has that link too"))
	case hook == hookcall.Program && !hasSpec:
		c.report(Warning, "gpus-flag", n.String(), cannot+"no spec defines "+hookcall.NVIDIAKind, c.generate())
	case hook == hookcall.Program && callsOtherHooks(spec) && (!n.byWrapper || n.offeredAs != ""):
		c.report(Warning, "gpus-flag", n.String(),
			cannot+"Davit's prestart hook cannot add the hooks of "+spec.Path, c.renew(spec))
	default:
		c.report(OK, "gpus-flag", n.String(), "it serves --gpus through "+programs.Find(hookcall.GPUsHook))
		n.byGPUs = true
	}
}

// callsOtherHooks reports whether a spec has a hook whose work the prestart hook cannot do itself.
func callsOtherHooks(file specdir.File) bool {
	return slices.ContainsFunc(specdir.Edits(file.Spec), func(edits specs.ContainerEdits) bool {
		return slices.ContainsFunc(edits.Hooks, func(hook *specs.Hook) bool {
			call, _ := hookcall.Decode(hook.Args)
			return call.Apply == nil && call.Enter == nil
		})
	})
}
