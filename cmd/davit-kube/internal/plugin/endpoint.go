package plugin

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
	api "k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"

	"github.com/davit-project/davit/cmd/davit-kube/internal/node"
)

// endpoint serves one resource on a socket of its own.
type endpoint struct {
	api.UnimplementedDevicePluginServer
	dir, resource string
	stop          func()
	// watchers counts the kubelet's streams. It has one for as long as it knows of the endpoint.
	watchers atomic.Int32

	mutex sync.Mutex
	pool  pool
	// replaced is closed when pool is.
	replaced chan struct{}
}

func startEndpoint(ctx context.Context, dir, resource string, first pool, problems *node.Problems) *endpoint {
	ctx, cancel := context.WithCancel(ctx)
	ended := make(chan struct{})
	e := &endpoint{dir: dir, resource: resource, pool: first, replaced: make(chan struct{})}
	e.stop = func() {
		cancel()
		<-ended
	}
	go func() {
		defer close(ended)
		for ctx.Err() == nil {
			err := e.serve(ctx, func() {
				problems.Log(resource, nil)
				node.Events.Info("registered", "resource", resource)
			})
			if err != nil && ctx.Err() == nil {
				problems.Log(resource, err)
				pause(ctx, checkInterval)
			}
		}
	}()
	return e
}

// checkInterval is short, because a kubelet that has started again admits its pods within seconds.
const checkInterval = 250 * time.Millisecond

func pause(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}

// serve registers with the kubelet, and returns when that has forgotten the endpoint.
// A kubelet that starts deletes every socket in the directory.
func (e *endpoint) serve(ctx context.Context, registered func()) error {
	// A socket's path may have only 107 bytes.
	name := fmt.Sprintf("davit-%.6x.sock", sha256.Sum256([]byte(e.resource)))
	path := filepath.Join(e.dir, name)
	_ = os.Remove(path) // Listen reports one that stays
	listener, err := net.Listen("unix", path)
	if err != nil {
		return fmt.Errorf("cannot serve the kubelet: %w; check --kubelet-dir", err)
	}
	server := grpc.NewServer()
	api.RegisterDevicePluginServer(server, e)
	go func() { _ = server.Serve(listener) }() // it ends only with Stop
	defer server.Stop()
	if err := e.register(ctx, name); err != nil {
		return fmt.Errorf("cannot register with the kubelet: %w", err)
	}
	registered()
	const longestWithoutWatcher = 30 * time.Second
	for watched := time.Now(); ctx.Err() == nil && time.Since(watched) < longestWithoutWatcher; pause(ctx, checkInterval) {
		if _, err := os.Stat(path); err != nil {
			break
		}
		if e.watchers.Load() > 0 {
			watched = time.Now()
		}
	}
	return nil
}

func (e *endpoint) register(ctx context.Context, name string) error {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	conn, err := node.DialKubelet(filepath.Join(e.dir, filepath.Base(api.KubeletSocket)))
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	request := &api.RegisterRequest{Version: api.Version, Endpoint: name, ResourceName: e.resource, Options: options()}
	_, err = api.NewRegistrationClient(conn).Register(ctx, request)
	return err
}

func options() *api.DevicePluginOptions {
	return &api.DevicePluginOptions{GetPreferredAllocationAvailable: true}
}

func (e *endpoint) setPool(p pool) {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	e.pool = p
	close(e.replaced)
	e.replaced = make(chan struct{})
}

func (e *endpoint) current() (pool, <-chan struct{}) {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	return e.pool, e.replaced
}

func (e *endpoint) GetDevicePluginOptions(context.Context, *api.Empty) (*api.DevicePluginOptions, error) {
	return options(), nil
}

// ListAndWatch sends only changes, because the kubelet writes its checkpoint at each message.
func (e *endpoint) ListAndWatch(_ *api.Empty, stream api.DevicePlugin_ListAndWatchServer) error {
	e.watchers.Add(1)
	defer e.watchers.Add(-1)
	var sent *api.ListAndWatchResponse
	for {
		p, replaced := e.current()
		if message := (&api.ListAndWatchResponse{Devices: p.list()}); sent == nil || !proto.Equal(message, sent) {
			if err := stream.Send(message); err != nil {
				return err
			}
			sent = message
		}
		select {
		case <-stream.Context().Done():
			return nil
		case <-replaced:
		}
	}
}

func (e *endpoint) GetPreferredAllocation(_ context.Context,
	request *api.PreferredAllocationRequest) (*api.PreferredAllocationResponse, error) {
	p, _ := e.current()
	reply := &api.PreferredAllocationResponse{}
	for _, r := range request.ContainerRequests {
		ids := p.prefer(r.AvailableDeviceIDs, r.MustIncludeDeviceIDs, int(r.AllocationSize))
		reply.ContainerResponses = append(reply.ContainerResponses, &api.ContainerPreferredAllocationResponse{DeviceIDs: ids})
	}
	return reply, nil
}

func (e *endpoint) Allocate(_ context.Context, request *api.AllocateRequest) (*api.AllocateResponse, error) {
	p, _ := e.current()
	reply := &api.AllocateResponse{}
	for _, r := range request.ContainerRequests {
		answer, err := p.allocate(r.DevicesIds)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", e.resource, err)
		}
		node.Events.Info("allocate", "resource", e.resource, "devices", r.DevicesIds)
		reply.ContainerResponses = append(reply.ContainerResponses, answer)
	}
	return reply, nil
}
