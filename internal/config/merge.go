package config

import "reflect"

// merge lays a later file's value over an earlier one's: a single value wins if it is set, a list adds,
// and a table is merged key by key. It goes by type, so that no new key can be forgotten here.
func merge[T any](into *T, later T) {
	mergeValues(reflect.ValueOf(into).Elem(), reflect.ValueOf(later))
}

func mergeValues(into, later reflect.Value) {
	switch kind := into.Kind(); {
	case later.IsZero():
	case kind == reflect.Struct:
		for i := range into.NumField() {
			mergeValues(into.Field(i), later.Field(i))
		}
	case kind == reflect.Slice:
		into.Set(reflect.AppendSlice(into, later))
	case kind == reflect.Map && !into.IsNil():
		for key, value := range later.Seq2() {
			// Under a name of the user's choice, as in env, even a list or an empty text replaces the earlier one.
			if earlier := into.MapIndex(key); earlier.IsValid() && value.Kind() == reflect.Struct {
				merged := reflect.New(value.Type()).Elem()
				merged.Set(earlier)
				mergeValues(merged, value)
				value = merged
			}
			into.SetMapIndex(key, value)
		}
	default:
		into.Set(later)
	}
}
