package lists

import (
	"fmt"
	"slices"
	"testing"
)

func isEven(n int) bool { return n%2 == 0 }

func TestOperationsLeaveTheirArgumentAlone(t *testing.T) {
	type name string
	numbers := []int{1, 2, 3, 4}
	for _, c := range []struct{ got, want string }{
		{fmt.Sprint(Filter(numbers, isEven)), "[2 4]"},
		{fmt.Sprintf("%#v", Filter([]int{1}, isEven)), "[]int{}"},
		{fmt.Sprint(Map(numbers, isEven)), "[false true false true]"},
		{fmt.Sprint(Find(numbers, isEven)), "2 true"},
		{fmt.Sprint(Find(numbers[:1], isEven)), "0 false"},
		{fmt.Sprint(Strings([]name{"a", "b"})), "[a b]"},
		{fmt.Sprint(CommonPrefix(numbers, []int{1, 2, 0, 4}), CommonPrefix(numbers, numbers[:1])), "2 1"},
		{fmt.Sprint(numbers), "[1 2 3 4]"},
	} {
		if c.got != c.want {
			t.Errorf("got %s, want %s", c.got, c.want)
		}
	}
}

func TestUnionKeepsTheFirstOfEach(t *testing.T) {
	if got := Union([]int{3, 1, 3}, nil, []int{2, 1}); !slices.Equal(got, []int{3, 1, 2}) {
		t.Errorf("got %v", got)
	}
}
