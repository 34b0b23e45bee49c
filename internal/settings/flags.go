package settings

import (
	"slices"
	"strconv"

	"github.com/spf13/pflag"
)

// AddFlags declares the flag of each setting that has one, unless the command has its own of that name. Parsing them fills o.
func AddFlags(flags *pflag.FlagSet, o *Overrides) {
	for _, s := range Table {
		if s.Flag == "" || flags.Lookup(s.Flag) != nil {
			continue
		}
		flag := flags.VarPF(flagValue{s, o}, s.Flag, s.Short, s.Usage())
		if s.value.flagType == "bool" {
			flag.NoOptDefVal = "true"
		}
	}
}

type flagValue struct {
	setting Setting
	into    *Overrides
}

// String is the default, which a row's Help gives in words.
func (flagValue) String() string { return "" }

func (f flagValue) Type() string { return f.setting.value.flagType }

func (f flagValue) Set(text string) error { return f.into.set(f.setting, text) }

// set takes the text of a flag or a variable. Even a zero then wins over the file.
func (o *Overrides) set(s Setting, text string) (err error) {
	ignore := !s.value.addsUp
	if s.value.omits {
		ignore, err = strconv.ParseBool(text)
	} else {
		err = s.value.set(&o.Values, text)
	}
	o.Ignore = slices.DeleteFunc(slices.Clone(o.Ignore), func(field string) bool { return field == s.Field })
	if ignore {
		o.Ignore = append(o.Ignore, s.Field)
	}
	return err
}
