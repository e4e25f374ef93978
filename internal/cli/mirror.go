package cli

import (
	"github.com/spf13/cobra"

	"github.com/delayd/delayd/internal/config"
	"github.com/delayd/delayd/internal/config/setting"
	"github.com/delayd/delayd/internal/daemon"
)

func (a *app) mirrorCommand() *cobra.Command {
	settings, mirror := config.NewMirror(), daemon.Mirror{}
	var logging config.Logging
	var exposure config.Exposure
	command := &cobra.Command{
		Use:   "mirror",
		Short: "Republish a RocketMQ topic with a fixed delay",
		Long: `Copies each message of one topic to another, a fixed time after it was stored,
until Ctrl-C. Consumers in any language read the second topic, and so are
delayed. It keeps each queue's order, and tags, keys and properties. It needs
no Redis: what is not yet due waits on the broker.`,
		Example: "  delayd mirror --rocketmq namesrv:9876 --group orders-mirror --from orders --to orders-later --delay 30s",
		Args:    arguments(),
		RunE: func(command *cobra.Command, _ []string) error {
			if err := settings.ValidateFlags(command.Flags()); err != nil {
				return usageError{err}
			}
			if err := exposure.CheckOptionalListen(mirror.Listen); err != nil {
				return usageError{err}
			}
			if _, err := dialerOf(&mirror.Login); err != nil {
				return err
			}
			mirror.Settings, mirror.Hosts, mirror.Logger = settings.Settings, exposure.Hosts, a.logger(logging)
			return withBrokerHint(mirror.Run(command.Context()))
		},
	}
	flags := command.Flags()
	addBrokerFlags(flags, &mirror.NameServers, &mirror.Login)
	settings.AddFlags(flags)
	flags.Var(setting.Text(&mirror.Listen, config.CheckListen), "listen", "serve /status and /metrics at this `ADDR`")
	exposure.AddExposureFlags(flags)
	logging.AddLogFlags(flags)
	setting.Scope(flags, "mirror", "listen")
	return command
}
