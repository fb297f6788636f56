package programs

import (
	"context"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"time"
)

// Output runs a program with a deadline. The error holds what it printed.
func Output(ctx context.Context, stdin io.Reader, program string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Stdin = stdin
	cmd.WaitDelay = 5 * time.Second
	var complaints strings.Builder
	cmd.Stderr = &complaints
	out, err := cmd.Output()
	if err != nil && complaints.Len() > 0 {
		err = fmt.Errorf("%.2000s", strings.Join(strings.Fields(complaints.String()), " "))
	}
	return strings.TrimSpace(string(out)), err
}
