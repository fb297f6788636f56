package labels

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreapply "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/davit-project/davit/internal/spec/envlist"
	"github.com/davit-project/davit/internal/sys/files"
)

// Writer gives a node exactly these of Davit's labels.
type Writer func(context.Context, Set) error

// ToNode applies them to the Node. The API server knows which labels are Davit's, and removes those that are missing.
func ToNode(client kubernetes.Interface, name string) Writer {
	return func(ctx context.Context, s Set) error {
		ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
		defer cancel()
		options := metav1.ApplyOptions{FieldManager: "davit-kube", Force: true}
		if _, err := client.CoreV1().Nodes().Apply(ctx, coreapply.Node(name).WithLabels(s), options); err != nil {
			return fmt.Errorf("cannot label this node: %w; check --node-name and the RBAC rules", err)
		}
		return nil
	}
}

// ToFeatureFile leaves them to Node Feature Discovery, which reads the files of a directory.
func ToFeatureFile(dir string) Writer {
	return func(_ context.Context, s Set) error {
		lines := strings.Join(append(envlist.Pairs(s), ""), "\n")
		if err := files.Write(filepath.Join(dir, "davit"), []byte(lines), 0o644); err != nil {
			return fmt.Errorf("%w; check --features-dir", err)
		}
		return nil
	}
}
