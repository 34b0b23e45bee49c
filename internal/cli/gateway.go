package cli

import (
	"runtime/debug"

	"github.com/spf13/cobra"

	"boxbuild/internal/box/contract"
	"boxbuild/internal/box/plan"
	"boxbuild/internal/box/standalone"
)

// newGatewayCommand is what the gateway's image runs. It has no home folder, state, engine or project there.
func newGatewayCommand(a *app) *cobra.Command {
	var takeKeys, hasKeeper, joinKeeper bool
	cmd := &cobra.Command{
		Use:    contract.GatewayVerb,
		Short:  "Be the gateway of an exported box",
		Hidden: true,
		Args:   cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if takeKeys {
				return standalone.TakeKeys(contract.GatewayKeys, a.stdin)
			} else if joinKeeper {
				return standalone.JoinKeeper(cmd.Context(), contract.GatewayKeys, a.stdin, a.stdout)
			}
			// The collector does not know the container's limit, and a few large model calls would take the heap past it.
			debug.SetMemoryLimit(plan.HelperMemory * 3 / 4)
			return standalone.Run(cmd.Context(), standalone.Options{
				Config: contract.GatewayConfig, Keys: contract.GatewayKeys, State: contract.GatewayState,
				Log: a.stdout, Note: a.note, Namer: asFlag, AllowCommand: "boxbuild allow --save", HasKeeper: hasKeeper,
			})
		},
	}
	cmd.Flags().BoolVar(&takeKeys, "take-keys", false, "replace the running gateway's credentials with the JSON object on stdin")
	cmd.Flags().BoolVar(&hasKeeper, contract.GatewayHasKeeper, false, "take entries from a keeper, and end with it")
	cmd.Flags().BoolVar(&joinKeeper, contract.GatewayJoinKeeper, false, "connect stdin and stdout to the running gateway, as its keeper")
	return cmd
}
