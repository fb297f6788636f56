package config

import (
	"fmt"
	"strings"
	"testing"
)

func TestCheckDevicesNamesItsLimit(t *testing.T) {
	if err := CheckDeviceCount(4096); err != nil {
		t.Error(err)
	}
	if err := CheckDeviceCount(4097); !strings.Contains(fmt.Sprint(err), "4097 devices, over the limit of 4096") {
		t.Errorf("got %v", err)
	}
}
