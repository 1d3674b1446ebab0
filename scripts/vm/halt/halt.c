// SPDX-License-Identifier: GPL-2.0
/*
 * /dev/halt: be busy in the scheduler's eyes while the emulated CPU is halted.
 *
 * When QEMU counts instructions, all CPUs draw on one clock, so a task that spins
 * slows every other CPU. A task that calls this instead uses CPU time and no
 * instructions. For the test guest only.
 */
#include <linux/fs.h>
#include <linux/hrtimer.h>
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/sched.h>

/* Whatever the kernel would act on at once if the task were in user space. */
#define HALT_WORK	(_TIF_NEED_RESCHED | _TIF_NEED_RESCHED_LAZY | _TIF_SIGPENDING | \
			 _TIF_NOTIFY_RESUME | _TIF_NOTIFY_SIGNAL)

static enum hrtimer_restart halt_expired(struct hrtimer *timer)
{
	return HRTIMER_NORESTART;
}

/* Sleep until an interrupt comes, and take it. Interrupts are off before and after. */
static void halt_cpu(void)
{
#ifdef CONFIG_ARM64
	wfi();
	local_irq_enable();
	isb();
#else
	safe_halt();
#endif
	local_irq_disable();
}

/* Stay on this CPU for @ns, or until there is something else to do. */
static long halt_ioctl(struct file *file, unsigned int cmd, unsigned long ns)
{
	struct hrtimer timer;

	if (cmd || ns > NSEC_PER_SEC)
		return -EINVAL;

	hrtimer_setup_on_stack(&timer, halt_expired, CLOCK_MONOTONIC, HRTIMER_MODE_REL_PINNED_HARD);

	preempt_disable();
	local_irq_disable();
	hrtimer_start(&timer, ns, HRTIMER_MODE_REL_PINNED_HARD);
	while (hrtimer_active(&timer) && !(read_thread_flags() & HALT_WORK))
		halt_cpu();
	hrtimer_try_to_cancel(&timer);
	local_irq_enable();
	preempt_enable();

	destroy_hrtimer_on_stack(&timer);
	return 0;
}

static const struct file_operations halt_fops = {
	.owner		= THIS_MODULE,
	.unlocked_ioctl	= halt_ioctl,
};

static struct miscdevice halt_device = {
	.minor	= MISC_DYNAMIC_MINOR,
	.name	= "halt",
	.fops	= &halt_fops,
	.mode	= 0666,
};
module_misc_device(halt_device);

MODULE_DESCRIPTION("Use CPU time without executing instructions");
MODULE_LICENSE("GPL");
