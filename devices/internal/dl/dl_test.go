package dl

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/davit-project/davit/tests/need"
)

func TestBind(t *testing.T) {
	library, err := Open("/", "libc.so.6")
	need.That(t, err == nil, "needs glibc")
	var calls struct {
		abs      func(int32) int32 `required:"no_such_symbol abs"`
		extra    func()            `optional:"no_such_symbol"`
		getpid   func() int32      `optional:"getpid"`
		untagged func()
	}
	if err := library.Bind(&calls); err != nil {
		t.Fatal(err)
	}
	if calls.abs(-3) != 3 || int(calls.getpid()) != os.Getpid() || calls.extra != nil || calls.untagged != nil {
		t.Errorf("got %+v", calls)
	}
	var lacking struct {
		First  func() `required:"first_v2 first"`
		Second func() `required:"second"`
	}
	if err := library.Bind(&lacking); !strings.Contains(fmt.Sprint(err), "libc.so.6 lacks first_v2, second") {
		t.Errorf("got %v", err)
	}
}
