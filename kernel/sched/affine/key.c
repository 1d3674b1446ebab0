// SPDX-License-Identifier: GPL-2.0
/*
 * The static keys of the class. The first is on once the policy has been used, unless
 * kernel.sched_affine_enabled is 0, and lets jobs take turns. The second, which guards all
 * that has to do with homes, also needs two nodes to have had CPUs.
 *
 * They stay on when the last task leaves the class. Otherwise any user could have the
 * kernel's text patched, and every CPU interrupted, in a loop.
 */
#include <linux/cpu.h>
#include <linux/mutex.h>
#include <linux/sched/affine.h>

#include "../sched.h"
#include "cost.h"
#include "key.h"

DEFINE_STATIC_KEY_FALSE(affine_enabled_key);
DEFINE_STATIC_KEY_FALSE(sched_affine_key);

/* True while kernel.sched_affine_all and kernel.sched_affine_enabled are both set. */
bool sched_affine_all __read_mostly;

/* Serialises changes of the keys. It nests inside cpu_hotplug_lock. */
static DEFINE_MUTEX(affine_key_mutex);
static bool affine_used, affine_numa;

static void affine_set_key(struct static_key_false *key, bool on)
{
	if (on)
		static_branch_enable_cpuslocked(key);
	else
		static_branch_disable_cpuslocked(key);
}

static int affine_cpu_online(unsigned int cpu)
{
	bool on;

	guard(mutex)(&affine_key_mutex);

	/* Firmware often lists possible nodes that never get a CPU. */
	affine_numa |= cpumask_weight(cpumask_of_node(cpu_to_node(cpu))) < num_online_cpus();

	on = READ_ONCE(affine_used) && affine_tunable(enabled);
	affine_set_key(&affine_enabled_key, on);
	affine_set_key(&sched_affine_key, on && affine_numa);

	return 0;
}

void affine_update_key(void)
{
	guard(cpus_read_lock)();
	affine_cpu_online(raw_smp_processor_id());
}

void affine_first_use(void)
{
	static bool done;

	/* Pairs with the release below: whoever returns finds the key set. */
	if (smp_load_acquire(&done))
		return;

	WRITE_ONCE(affine_used, true);
	affine_update_key();

	/* Pairs with the acquire above. */
	smp_store_release(&done, true);
}

static int __init affine_key_init(void)
{
	return min(cpuhp_setup_state_nocalls(CPUHP_AP_ONLINE_DYN, "sched/affine:online",
					     affine_cpu_online, NULL), 0);
}
core_initcall(affine_key_init);
