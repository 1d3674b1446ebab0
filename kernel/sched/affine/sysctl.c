// SPDX-License-Identifier: GPL-2.0
/*
 * The tunables of the affine class, and its kill switch.
 */
#include <linux/init.h>
#include <linux/kstrtox.h>
#include <linux/printk.h>
#include <linux/string.h>
#include <linux/sysctl.h>

#include "cost.h"
#include "key.h"
#include "all.h"

static int __init setup_sched_affine(char *str)
{
	bool all = !strcmp(str, "all"), enabled = true;

	if (!all && kstrtobool(str, &enabled)) {
		pr_warn("sched_affine=%s is none of on, off and all, ignored\n", str);
		return 1;
	}

	affine_tunables.enabled = enabled;
	affine_tunables.all = all;
	return 1;
}
__setup("sched_affine=", setup_sched_affine);

#ifdef CONFIG_SYSCTL

static int affine_switch_handler(const struct ctl_table *table, int write, void *buffer,
				 size_t *lenp, loff_t *ppos)
{
	int ret = proc_douintvec_minmax(table, write, buffer, lenp, ppos);

	if (!write || ret)
		return ret;

	affine_update_key();
	return affine_update_all();
}

#define __AFFINE_SYSCTL(name, max, handler) {			\
	.procname	= "sched_affine_" #name,		\
	.data		= &affine_tunables.name,		\
	.maxlen		= sizeof(unsigned int),			\
	.mode		= 0644,					\
	.proc_handler	= handler,				\
	.extra1		= SYSCTL_ZERO,				\
	.extra2		= &(unsigned int){ max },		\
}

#define AFFINE_SYSCTL(name, max) __AFFINE_SYSCTL(name, max, proc_douintvec_minmax)

static const struct ctl_table affine_sysctls[] = {
	__AFFINE_SYSCTL(enabled, 1, affine_switch_handler),
	__AFFINE_SYSCTL(all, 1, affine_switch_handler),
	AFFINE_SYSCTL(placement, AFFINE_PLACE_THREAD),
	AFFINE_SYSCTL(imbalance_pct, 1000),
	AFFINE_SYSCTL(attract, 1),
	AFFINE_SYSCTL(steal_delay_ms, 1000),
	AFFINE_SYSCTL(alloc_home, 1),
	AFFINE_SYSCTL(balance_interval_ms, 60000),
	AFFINE_SYSCTL(follow_memory, 1),
	AFFINE_SYSCTL(migrate_rate_mb_per_s, 65536),
	AFFINE_SYSCTL(rotate_lag_ms, 1000),
};

static int __init affine_sysctl_init(void)
{
	register_sysctl_init("kernel", affine_sysctls);
	return 0;
}
late_initcall(affine_sysctl_init);

#endif /* CONFIG_SYSCTL */
