// SPDX-License-Identifier: GPL-2.0
/*
 * Finding and moving the pages that a process maps, in steps of bounded cost.
 *
 * Both walks look at anonymous memory, shmem, hugetlb and mapped data files that have
 * no memory policy. They take no faults and change no protection. Each step stops when
 * its budget is spent and leaves a cursor for the next, so neither the size of the
 * process nor its layout decides how long mmap_lock is held.
 *
 * Whether pages that other processes can map may move is for the caller to say. It is
 * asked once for each VMA and step, if that finds such a page or the VMA is a writable
 * shared one.
 */
#include <linux/hugetlb.h>
#include <linux/memory-tiers.h>
#include <linux/mempolicy.h>
#include <linux/migrate.h>
#include <linux/mm_inline.h>
#include <linux/pagewalk.h>
#include <linux/random.h>
#include <linux/residency.h>
#include <linux/rmap.h>
#include <linux/shmem_fs.h>
#include <linux/swap.h>

#include "internal.h"

/* Budgets are in units of one empty page table entry. */
#define COST_VMA		8
#define COST_TABLE		8
#define COST_PAGE		3
#define COST_MAPPER		4
#define SAMPLE_BUDGET		768
#define PULL_BUDGET		8192

/* A pass of the sample looks at about this many page tables, and at this many pages in each. */
#define SAMPLE_TABLES		64
#define SAMPLE_PAGES		16

/* A smaller private mapping of a file is taken to be part of a library. */
#define MIN_DATA_FILE		SZ_2M

#define KIND_UNKNOWN		(-1)

struct residency_step {
	struct residency_walk	*walk;
	long			budget;

	/* Look at one in this many page tables, and at one in this many of their pages. */
	unsigned long		table_stride;
	unsigned long		page_stride;
	unsigned int		phase;		/* chooses that page */

	/* The results of classify() for this VMA, indexed by folio_test_anon(). */
	int			kind[2];
	/* The index to call classify() for, once the page table lock is dropped. */
	int			question;

	/* Is shown each folio, with the page table locked. */
	void			(*visit)(struct residency_step *step, struct folio *folio,
					 enum residency_kind kind, u64 weight);

	struct list_head	folios;
	unsigned long		isolated;
	unsigned long		isolated_hugetlb;
};

/* Do the walks look at @vma? */
bool residency_covers(struct vm_area_struct *vma)
{
	struct address_space *mapping = vma->vm_file ? vma->vm_file->f_mapping : NULL;

	if (vma_policy(vma) || (vma->vm_flags & VM_MIXEDMAP) || !vma_migratable(vma))
		return false;

	/* The policy of shmem is with the file. An old value will do. */
	return !mapping || !shmem_mapping(mapping) ||
	       RB_EMPTY_ROOT(&SHMEM_I(mapping->host)->policy.root);
}

/* Programs and libraries are mostly read from the caches, and are left where they are. */
static bool residency_maps_data(struct vm_area_struct *vma)
{
	if (!vma->vm_file || vma_is_anonymous(vma))
		return false;

	return (vma->vm_flags & VM_MAYSHARE) ||
	       (!(vma->vm_flags & VM_EXEC) && vma->vm_end - vma->vm_start >= MIN_DATA_FILE &&
		vma->vm_file != rcu_access_pointer(vma->vm_mm->exe_file));
}

/**
 * residency_visit_mappers - Visit the VMAs that can map the pages of a VMA, itself included
 * @vma: the VMA, with its mmap_lock held
 * @anon: its anonymous pages are meant, and not those of its file
 * @fn: is called for each until it returns false, with an rmap lock held
 * @data: for @fn
 *
 * Return: false if @fn has.
 */
bool residency_visit_mappers(struct vm_area_struct *vma, bool anon, residency_mapper_t fn,
			     void *data)
{
	struct vm_area_struct *other;
	struct anon_vma_chain *avc;
	bool all = true;

	if (anon) {
		/* Each VMA that fork() has derived from one is linked to its root. */
		anon_vma_lock_read(vma->anon_vma);
		anon_rmap_tree_foreach(avc, vma->anon_vma->root, 0, ULONG_MAX) {
			all = fn(avc->vma, data);
			if (!all)
				break;
		}
		anon_vma_unlock_read(vma->anon_vma);
	} else {
		struct address_space *mapping = vma->vm_file->f_mapping;

		i_mmap_lock_read(mapping);
		mapping_rmap_tree_foreach(other, mapping, vma_start_pgoff(vma),
					  vma_end_pgoff(vma) - 1) {
			all = fn(other, data);
			if (!all)
				break;
		}
		i_mmap_unlock_read(mapping);
	}

	return all;
}

/* About how many pages of any kind @mm maps. */
unsigned long residency_rss(struct mm_struct *mm)
{
	unsigned long pages = get_mm_rss(mm);

#ifdef CONFIG_HUGETLB_PAGE
	pages += atomic_long_read(&mm->hugetlb_usage);
#endif
	return pages;
}

/* The free and unreserved memory of the pool @h on @node, in base pages. */
unsigned long residency_free_hugetlb(struct hstate *h, int node)
{
#ifdef CONFIG_HUGETLB_PAGE
	/* Without hugetlb_lock this is a hint. */
	long free = data_race(min_t(long, h->free_huge_pages_node[node],
				    h->free_huge_pages - h->resv_huge_pages));

	return max(free, 0L) << huge_page_order(h);
#else
	return 0;
#endif
}

/* The kind of @folio, if its mappers are no obstacle to moving it to @node. */
static enum residency_kind residency_own_kind(struct folio *folio, int node)
{
	if (folio_maybe_dma_pinned(folio))
		return RESIDENCY_STUCK;

	if (folio_test_hugetlb(folio))
		return node == NUMA_NO_NODE || node == folio_nid(folio) ||
		       residency_free_hugetlb(folio_hstate(folio), node) ?
		       RESIDENCY_MOVABLE : RESIDENCY_STUCK;

	/* What a pipe, a socket or a per-CPU batch holds cannot move now, but soon may. */
	if (!folio_test_lru(folio) || folio_ref_count(folio) > folio_expected_ref_count(folio))
		return RESIDENCY_IGNORED;

	return RESIDENCY_MOVABLE;
}

/*
 * Visit @folio, which stands for @pages and is mapped about @mappers times. Returns false if
 * that needs an answer from classify(), which cannot be had under the page table lock.
 */
static bool residency_folio(struct residency_step *step, struct vm_area_struct *vma,
			    struct folio *folio, unsigned long pages, int mappers)
{
	bool anon = folio_test_anon(folio), shared = folio_maybe_mapped_shared(folio);
	int kind = RESIDENCY_MOVABLE, nid = folio_nid(folio);

	if (folio_is_zone_device(folio) || folio_test_ksm(folio) ||
	    (!anon && !residency_maps_data(vma)))
		return true;

	/* Another process can map a page of a file at any time, and would pull it back. */
	if (!anon || shared)
		kind = step->kind[anon];

	/* Others can map the part of a large folio that lies outside of @vma. */
	if (kind == RESIDENCY_MOVABLE && shared && !anon &&
	    (folio->index < vma_start_pgoff(vma) || folio_next_index(folio) > vma_end_pgoff(vma)))
		kind = RESIDENCY_STUCK;

	if (kind == KIND_UNKNOWN) {
		step->question = anon;
		return false;
	}

	if (nid != step->walk->node && !node_is_toptier(nid))
		kind = RESIDENCY_DEMOTED;
	else if (kind == RESIDENCY_MOVABLE)
		kind = residency_own_kind(folio, step->walk->node);

	if (kind != RESIDENCY_IGNORED)
		step->visit(step, folio, kind,
			    div_u64((u64)pages * RESIDENCY_WEIGHT, shared ? max(mappers, 2) : 1));
	return true;
}

/* Visit the pages from @addr on. Returns how far it got. */
static unsigned long residency_ptes(pte_t *ptep, unsigned long addr, unsigned long end,
				    unsigned long scale, struct mm_walk *mw)
{
	struct residency_step *step = mw->private;

	while (addr < end) {
		unsigned long max = (end - addr) >> PAGE_SHIFT;
		unsigned long nr = min(step->page_stride, max);
		unsigned long probe = nr > 1 ? step->phase % nr : 0;
		pte_t pte = ptep_get(ptep + probe);
		struct folio *folio = NULL;

		if (pte_present(pte))
			folio = vm_normal_folio(mw->vma, addr + probe * PAGE_SIZE, pte);

		if (folio) {
			if (step->page_stride == 1 && folio_test_large(folio))
				nr = folio_pte_batch(folio, ptep, pte, max);
			if (!residency_folio(step, mw->vma, folio, nr * scale,
					     folio_mapcount(folio) >> folio_order(folio)))
				break;
		}

		step->budget -= folio ? COST_PAGE : 1;
		addr += nr << PAGE_SHIFT;
		ptep += nr;

		if (step->budget <= 0 && step->page_stride == 1)
			break;
	}

	return addr;
}

/* How much of @vma to skip after an entry of 1 << @shift bytes that ends at @end. */
static unsigned long residency_skip(struct mm_walk *mw, unsigned long end, unsigned int shift)
{
	struct residency_step *step = mw->private;

	return min((step->table_stride - 1) << PMD_SHIFT, mw->vma->vm_end - end) >> shift << shift;
}

/* An entry has been visited from @addr to @end. Returns whether to stop the walk. */
static int residency_advance(struct residency_step *step, unsigned long end, unsigned long skip)
{
	if (step->question != KIND_UNKNOWN) {
		step->walk->cursor = end;
		return 1;
	}

	step->walk->cursor = end + skip;
	return skip || step->budget <= 0;
}

static int residency_pmd(pmd_t *pmdp, unsigned long addr, unsigned long end, struct mm_walk *mw)
{
	struct residency_step *step = mw->private;
	unsigned long skip = residency_skip(mw, end, PMD_SHIFT);
	spinlock_t *ptl = pmd_trans_huge_lock(pmdp, mw->vma);
	struct folio *folio;
	pte_t *ptep;

	step->budget -= COST_TABLE;

	if (ptl) {
		pmd_t pmd = pmdp_get(pmdp);

		folio = pmd_present(pmd) ? vm_normal_folio_pmd(mw->vma, addr, pmd) : NULL;
		if (folio && !residency_folio(step, mw->vma, folio,
					      (end - addr + skip) >> PAGE_SHIFT,
					      folio_entire_mapcount(folio)))
			end = addr;
		spin_unlock(ptl);
	} else {
		ptep = pte_offset_map_lock(mw->mm, pmdp, addr, &ptl);
		if (ptep) {
			end = residency_ptes(ptep, addr, end, (skip >> PMD_SHIFT) + 1, mw);
			pte_unmap_unlock(ptep, ptl);
		}
	}

	return residency_advance(step, end, skip);
}

#ifdef CONFIG_HUGETLB_PAGE
static int residency_hugetlb(pte_t *ptep, unsigned long hmask, unsigned long addr,
			     unsigned long end, struct mm_walk *mw)
{
	struct residency_step *step = mw->private;
	struct hstate *h = hstate_vma(mw->vma);
	unsigned long skip = residency_skip(mw, end, huge_page_shift(h));
	spinlock_t *ptl = huge_pte_lock(h, mw->mm, ptep);
	pte_t pte = huge_ptep_get(mw->mm, addr, ptep);
	struct folio *folio = pte_present(pte) ? pfn_folio(pte_pfn(pte)) : NULL;
	unsigned long pages = (end - addr + skip) >> PAGE_SHIFT;

#ifdef CONFIG_HUGETLB_PMD_PAGE_TABLE_SHARING
	/* A page table that several processes use counts as one mapping. */
	if (huge_page_size(h) == PMD_SIZE)
		pages /= ptdesc_pmd_pts_count(virt_to_ptdesc(ptep)) + 1;
#endif

	step->budget -= COST_TABLE;
	if (folio && !residency_folio(step, mw->vma, folio, pages, folio_mapcount(folio)))
		end = addr;
	spin_unlock(ptl);

	return residency_advance(step, end, skip);
}
#else
#define residency_hugetlb	NULL
#endif

static int residency_hole(unsigned long addr, unsigned long end, int depth, struct mm_walk *mw)
{
	struct residency_step *step = mw->private;

	step->budget--;
	return residency_advance(step, end, 0);
}

static const struct mm_walk_ops residency_ops = {
	.pmd_entry	= residency_pmd,
	.hugetlb_entry	= residency_hugetlb,
	.pte_hole	= residency_hole,
	.walk_lock	= PGWALK_RDLOCK,
};

/* Walk on from the cursor. Returns true at the end of @vma. */
static bool residency_vma(struct residency_step *step, struct vm_area_struct *vma)
{
	struct residency_walk *walk = step->walk;

	step->kind[false] = KIND_UNKNOWN;
	step->kind[true] = KIND_UNKNOWN;

	/* A sample can miss the few pages of a segment that are in use. */
	if ((vma->vm_flags & (VM_SHARED | VM_WRITE)) == (VM_SHARED | VM_WRITE) && vma->vm_file)
		step->kind[false] = walk->classify(walk, vma, false);

	while (walk->cursor < vma->vm_end) {
		/* Only the sample needs such a VMA, for the pages that have been demoted. */
		if (step->kind[false] == RESIDENCY_IGNORED && !READ_ONCE(vma->anon_vma) &&
		    step->page_stride == 1)
			break;

		step->question = KIND_UNKNOWN;

		if (walk_page_range_vma(vma, walk->cursor, vma->vm_end, &residency_ops, step) <= 0)
			break;

		if (step->question != KIND_UNKNOWN)
			step->kind[step->question] = walk->classify(walk, vma, step->question);
		else if (step->budget <= 0)
			return false;
	}

	return true;
}

/* Walk on from the cursor. Returns true at the end of the address space. */
static bool residency_step(struct mm_struct *mm, struct residency_step *step)
{
	VMA_ITERATOR(vmi, mm, step->walk->cursor);
	struct residency_walk *walk = step->walk;
	struct vm_area_struct *vma;

	mmap_assert_locked(mm);

	for_each_vma(vmi, vma) {
		step->budget -= COST_VMA;
		walk->cursor = max(walk->cursor, vma->vm_start);
		walk->mappers = 0;

		if ((READ_ONCE(vma->anon_vma) || residency_maps_data(vma)) &&
		    residency_covers(vma) && !residency_vma(step, vma))
			return false;

		/* Subtract this last, or a step would visit one page of a VMA with many mappers. */
		step->budget -= walk->mappers * COST_MAPPER;
		walk->cursor = vma->vm_end;
		if (step->budget <= 0)
			return false;
	}

	return true;
}

/* Drain this CPU's LRU batches, so that another CPU can isolate those folios. */
void residency_drain_lru(void)
{
	lru_add_drain();
}

static void residency_count(struct residency_step *step, struct folio *folio,
			    enum residency_kind kind, u64 weight)
{
	step->walk->count(step->walk, folio, folio_nid(folio), kind, weight);
}

/**
 * residency_sample - Take one step in estimating where the pages of a process are
 * @mm: its address space, with mmap_lock held for reading
 * @walk: the pass
 *
 * A larger process is sampled more thinly, so that a pass takes a few steps only.
 *
 * Return: true if the pass is complete.
 */
bool residency_sample(struct mm_struct *mm, struct residency_walk *walk)
{
	unsigned long rss = residency_rss(mm);
	struct residency_step step = {
		.walk		= walk,
		.budget		= SAMPLE_BUDGET,
		.table_stride	= 1 + rss / PTRS_PER_PTE / SAMPLE_TABLES,
		/* With large base pages, one table can map all of a process. */
		.page_stride	= min_t(unsigned long, PTRS_PER_PTE / SAMPLE_PAGES,
					max3(rss / SAMPLE_TABLES / SAMPLE_PAGES,
					     RESIDENCY_BATCH / SAMPLE_PAGES, 2UL)),
		.phase		= get_random_u16(),
		.visit		= residency_count,
	};

	residency_drain_lru();

	return residency_step(mm, &step);
}

static void residency_isolate(struct residency_step *step, struct folio *folio,
			      enum residency_kind kind, u64 weight)
{
	unsigned long nr = folio_nr_pages(folio);

	if (kind != RESIDENCY_MOVABLE || folio_nid(folio) == step->walk->node ||
	    !isolate_folio_to_list(folio, &step->folios)) {
		residency_count(step, folio, kind, weight);
		return;
	}

	step->walk->count(step->walk, folio, step->walk->node, kind, weight);
	step->isolated += nr;
	if (folio_test_hugetlb(folio))
		step->isolated_hugetlb += nr;
	if (step->isolated >= RESIDENCY_BATCH)
		step->budget = 0;
}

static struct folio *residency_alloc(struct folio *src, unsigned long node)
{
#ifdef CONFIG_HUGETLB_PAGE
	if (folio_test_hugetlb(src)) {
		struct hstate *h = folio_hstate(src);
		nodemask_t nodes = nodemask_of_node(node);
		struct folio *dst;

		dst = alloc_hugetlb_folio_nodemask(h, node, &nodes,
						   htlb_alloc_mask(h) & ~__GFP_RECLAIM, false);

		/* One from outside of the pool would change the size of two nodes' pools. */
		if (!dst || !folio_test_hugetlb_temporary(dst))
			return dst;

		folio_put(dst);
		return NULL;
	}
#endif
	/* With these flags the allocator compacts the node, and does not reclaim. */
	if (folio_order(src) > PAGE_ALLOC_COSTLY_ORDER)
		return __folio_alloc_node(GFP_TRANSHUGE | __GFP_THISNODE | __GFP_NORETRY,
					  folio_order(src), node);

	return alloc_misplaced_dst_folio(src, node);
}

/* Has @node room for a batch, or clean page cache that can make way for one? */
bool residency_has_room(int node)
{
	return migrate_balanced_pgdat(NODE_DATA(node), 2 * RESIDENCY_BATCH) ||
	       node_has_clean_cache(NODE_DATA(node));
}

static bool residency_make_room(struct pglist_data *pgdat, unsigned long pages)
{
	/* Other tasks may keep taking what is freed, so stop at what should be enough. */
	long left = pgdat->totalreserve_pages + pages;

	for (; !migrate_balanced_pgdat(pgdat, pages); left -= RESIDENCY_BATCH) {
		if (left < 0 || node_reclaim_clean(pgdat, RESIDENCY_BATCH) < RESIDENCY_BATCH)
			return false;
	}
	return true;
}

/* Migrate the isolated @folios, and leave on the list those that fail. Returns the pages moved. */
static unsigned int residency_migrate(struct list_head *folios, int node, bool split)
{
	unsigned int whole = 0, parts = 0;
	struct folio *folio;

	migrate_pages(folios, residency_alloc, NULL, node, MIGRATE_ASYNC, MR_NUMA_MISPLACED,
		      &whole);
	if (!split || list_empty(folios))
		return whole;

	/* The parts are added at the tail. */
	list_for_each_entry(folio, folios, lru) {
		if (folio_test_large(folio) && !folio_test_hugetlb(folio) && folio_trylock(folio)) {
			split_folio_to_list(folio, folios);
			folio_unlock(folio);
		}
	}

	migrate_pages(folios, residency_alloc, NULL, node, MIGRATE_ASYNC, MR_NUMA_MISPLACED,
		      &parts);
	return whole + parts;
}

/**
 * residency_pull - Take one step in moving the pages of a process to a node
 * @mm: its address space, with no lock held
 * @walk: the pass, whose counts are added to
 *
 * This waits for no page, and leaves the hugetlb pools their size. To make room it calls
 * node_reclaim_clean().
 *
 * Return: 1 if the pass is complete, 0 if not, -EBUSY if mmap_lock is taken, or
 * -ENOSPC if the node has no room.
 */
int residency_pull(struct mm_struct *mm, struct residency_walk *walk)
{
	struct residency_step step = {
		.walk		= walk,
		.budget		= PULL_BUDGET,
		.table_stride	= 1,
		.page_stride	= 1,
		.visit		= residency_isolate,
		.folios		= LIST_HEAD_INIT(step.folios),
	};
	unsigned int moved = 0;
	bool done, room;

	/* The copies that the last step has made are not on an LRU list yet. */
	lru_add_drain();

	if (!mmap_read_trylock(mm))
		return -EBUSY;

	done = residency_step(mm, &step);
	mmap_read_unlock(mm);

	if (!step.isolated)
		return done;

	/* Compaction needs twice the size of what it is to free. */
	room = step.isolated == step.isolated_hugetlb ||
	       residency_make_room(NODE_DATA(walk->node),
				   2 * (step.isolated - step.isolated_hugetlb));
	if (room)
		moved = residency_migrate(&step.folios, walk->node, walk->split);
	putback_movable_pages(&step.folios);

	walk->moved += moved;
	walk->failed += step.isolated - moved;

	return room ? done : -ENOSPC;
}
