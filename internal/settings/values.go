package settings

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/docker/go-connections/nat"
	"github.com/docker/go-units"

	"boxbuild/runtime"
)

// A value is a setting's type, parser and place.
type value struct {
	// inFile is the Go type that the key decodes into.
	inFile reflect.Type
	// flagType is pflag's name for the type.
	flagType string
	// place is the field of Values.
	place func(*Values) reflect.Value
	// set takes the text of a flag or variable, or one value or list entry of the file.
	set func(*Values, any) error
	// addsUp says that the file's entries join those of the flag, which otherwise replaces them.
	addsUp bool
	// omits says that the flag has no value to give, and only leaves the file's out.
	omits bool
}

func placeOf[T any](field func(*Values) *T) func(*Values) reflect.Value {
	return func(v *Values) reflect.Value { return reflect.ValueOf(field(v)).Elem() }
}

// single is a setting with one value, which the file has as an F.
func single[F, T any](flagType string, field func(*Values) *T, parse func(string) (T, error)) value {
	return value{inFile: reflect.TypeFor[F](), flagType: flagType, place: placeOf(field), set: func(v *Values, given any) (err error) {
		if text, isText := given.(string); isText {
			*field(v), err = parse(text)
		} else {
			*field(v) = given.(T)
		}
		return err
	}}
}

func text[T ~string](field func(*Values) *T) value {
	return single[string]("string", field, func(s string) (T, error) { return T(s), nil })
}

// Numbers and booleans decode into pointers, since a key may be set to zero.

func integer(field func(*Values) *int64) value {
	return single[*int64]("int", field, func(s string) (int64, error) { return strconv.ParseInt(s, 0, 64) })
}

func number(field func(*Values) *float64) value {
	return single[*float64]("float", field, func(s string) (float64, error) { return strconv.ParseFloat(s, 64) })
}

func boolean(field func(*Values) *bool) value { return single[*bool]("bool", field, strconv.ParseBool) }

func size(field func(*Values) *int64) value { return single[string]("SIZE", field, ParseSize) }

// ParseSize reads docker's spelling, where 1g is 1 GiB.
func ParseSize(s string) (int64, error) {
	size, err := units.RAMInBytes(s)
	// Far beyond any machine, and well short of where the parser overflows.
	if err != nil || size < 0 || size > units.PiB {
		return 0, errors.New("write a size such as 512m or 8g")
	}
	return size, nil
}

// neverZero refuses 0, which is no limit to docker and the default to a Spec. Neither should be guessed.
func neverZero(limit value) value {
	set := limit.set
	limit.set = func(v *Values, given any) error {
		err := set(v, given)
		if err == nil && limit.place(v).IsZero() {
			return errors.New("a box always has this limit, so give a large one in place of 0")
		}
		return err
	}
	return limit
}

// fileList is a list that has no flag, and whose entries the row's fromFile converts.
func fileList[T any](field func(*Values) *T) value {
	return value{inFile: reflect.TypeFor[[]string](), flagType: "stringArray", place: placeOf(field), addsUp: true}
}

func list(field func(*Values) *[]string) value {
	l := fileList(field)
	l.set = func(v *Values, entry any) error {
		*field(v) = append(slices.Clip(*field(v)), entry.(string))
		return nil
	}
	return l
}

func secrets(field func(*Values) *map[string]runtime.Secret) value {
	l := fileList(field)
	l.set = func(v *Values, entry any) error {
		name, hosts, _ := strings.Cut(entry.(string), "=")
		if *field(v) == nil {
			*field(v) = map[string]runtime.Secret{}
		}
		(*field(v))[name] = runtime.Secret{Hosts: append((*field(v))[name].Hosts, strings.Fields(strings.ReplaceAll(hosts, ",", " "))...)}
		return nil
	}
	return l
}

func omission[T any](field func(*Values) *T) value {
	return value{flagType: "bool", place: placeOf(field), omits: true}
}

func ports(field func(*Values) *[]runtime.Port) value {
	l := fileList(field)
	l.addsUp = false
	l.set = func(v *Values, entry any) error {
		if entry == "none" {
			return nil
		}
		parsed, err := parsePorts(entry.(string))
		if err != nil {
			return fmt.Errorf("%w; write 8000, 8001:8000 or 0.0.0.0:8000:8000", err)
		}
		*field(v) = append(*field(v), parsed...)
		return nil
	}
	return l
}

// maxPortRange is modest because the engine starts a process for each port.
const maxPortRange = 256

// parsePorts reads docker's spelling, except that a port alone is published
// under its own number and not a random one.
func parsePorts(arg string) ([]runtime.Port, error) {
	if ip, port, ok := strings.Cut(arg, ":"); ok && strings.Contains(ip, ".") && !strings.Contains(port, ":") {
		arg = ip + "::" + port
	}
	mappings, err := nat.ParsePortSpec(arg)
	if err != nil {
		return nil, err
	}
	if len(mappings) > maxPortRange {
		return nil, errors.New("a range may have at most " + strconv.Itoa(maxPortRange) + " ports")
	}
	var ports []runtime.Port
	for _, m := range mappings {
		host, err := strconv.ParseUint(cmp.Or(m.Binding.HostPort, m.Port.Port()), 10, 16)
		if err != nil {
			return nil, errors.New("the two ranges differ in length")
		}
		if m.Port.Proto() == "sctp" {
			return nil, errors.New("only tcp and udp can be published")
		}
		ip, _ := netip.ParseAddr(m.Binding.HostIP) // nat has checked it, and none is loopback
		ports = append(ports, runtime.Port{HostIP: ip, Host: uint16(host), Box: uint16(m.Port.Int()), UDP: m.Port.Proto() == "udp"})
	}
	return ports, nil
}
