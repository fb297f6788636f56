package tests

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	resourceapi "k8s.io/api/resource/v1"
	dra "k8s.io/kubelet/pkg/apis/dra/v1"
	registration "k8s.io/kubelet/pkg/apis/pluginregistration/v1"

	"github.com/davit-project/davit/tests/daemons"
	"github.com/davit-project/davit/tests/rig"
)

func (n *node) dial(socket string) *grpc.ClientConn {
	conn, err := grpc.NewClient("unix://"+n.Path(n.own(socket)), grpc.WithTransportCredentials(insecure.NewCredentials()))
	rig.Check(n.t, err)
	n.t.Cleanup(func() { _ = conn.Close() })
	return conn
}

// register finds the driver's socket as the kubelet does.
func (n *node) register() (dra.DRAPluginClient, error) {
	conn := n.dial("/var/lib/kubelet/plugins_registry/" + driverName + "-reg.sock")
	defer func() { _ = conn.Close() }()
	info, err := registration.NewRegistrationClient(conn).GetInfo(n.t.Context(), &registration.InfoRequest{})
	if err != nil {
		return nil, err
	}
	if info.Type != registration.DRAPlugin || info.Name != driverName || !slices.Contains(info.SupportedVersions, dra.DRAPluginService) {
		return nil, fmt.Errorf("it registers as %v", info)
	}
	return dra.NewDRAPluginClient(n.dial(info.Endpoint)), nil
}

func refer(claim resourceapi.ResourceClaim) []*dra.Claim {
	return []*dra.Claim{{Namespace: claim.Namespace, Name: claim.Name, Uid: string(claim.UID)}}
}

// prepared is the driver's answer for one claim.
type prepared []*dra.Device

func (n *node) tryPrepare(claim resourceapi.ResourceClaim) (prepared, error) {
	plugin, err := n.register()
	if err != nil {
		return nil, err
	}
	reply, err := plugin.NodePrepareResources(n.t.Context(), &dra.NodePrepareResourcesRequest{Claims: refer(claim)})
	if err != nil {
		return nil, err
	}
	answer := reply.Claims[string(claim.UID)]
	if answer.Error != "" {
		return nil, errors.New(answer.Error)
	}
	return answer.Devices, nil
}

func (n *node) prepare(claim resourceapi.ResourceClaim) prepared {
	n.t.Helper()
	answer, err := n.tryPrepare(claim)
	rig.Check(n.t, err)
	return answer
}

func (n *node) refuses(claim resourceapi.ResourceClaim, words string) {
	n.t.Helper()
	if _, err := n.tryPrepare(claim); err == nil || !strings.Contains(err.Error(), words) {
		n.t.Fatalf("preparing %s: got %v, want an error with %q", claim.Name, err, words)
	}
}

func (n *node) unprepare(claim resourceapi.ResourceClaim) {
	n.t.Helper()
	plugin, err := n.register()
	rig.Check(n.t, err)
	reply, err := plugin.NodeUnprepareResources(n.t.Context(), &dra.NodeUnprepareResourcesRequest{Claims: refer(claim)})
	rig.Check(n.t, err)
	if problem := reply.Claims[string(claim.UID)].Error; problem != "" {
		n.t.Fatal(problem)
	}
}

// names picks, by the kubelet's rule, the CDI names for a container that names one request, or with "" none.
func (p prepared) names(request string) (names []string) {
	for _, device := range p {
		if request == "" || len(device.RequestNames) == 0 || slices.Contains(device.RequestNames, request) {
			names = append(names, device.CdiDeviceIds...)
		}
	}
	return names
}

// expect starts a container with these CDI names, and compares what it finds.
func (n *node) expect(names []string, want rig.Answers) {
	n.t.Helper()
	output, err := n.Run(daemons.Pod{Image: n.workload, Command: want.Command(), CDIDevices: names})
	rig.Check(n.t, err)
	want.Compare(n.t, output)
}

// fails checks that no container starts with these CDI names.
func (n *node) fails(names []string, words string) {
	n.t.Helper()
	// containerd learns of a removed spec in the background.
	n.Eventually(func() error {
		if _, err := n.Run(daemons.Pod{Image: n.workload, Command: []string{"/probe"}, CDIDevices: names}); err == nil || !strings.Contains(err.Error(), words) {
			return fmt.Errorf("starting with %v: got %w, want an error with %q", names, err, words)
		}
		return nil
	})
}
