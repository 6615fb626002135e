// Every number and layout that gputap declares, against the kernel's own headers. It only compiles.
#include <gputap/mock/options.hpp>
#include <gputap/os/amdgpu_uapi.hpp>
#include <gputap/os/drm.hpp>
#include <gputap/os/panfrost_uapi.hpp>
#include <gputap/sources/perf/event_meaning.hpp>

#include <uapi/drm/amdgpu_drm.h>
#include <uapi/drm/i915_drm.h>
#include <uapi/drm/panfrost_drm.h>

#include <cstddef>
#include <type_traits>

#define SAME_FIELD(ours, our_field, theirs, their_field)                     \
  static_assert(offsetof(ours, our_field) == offsetof(theirs, their_field)); \
  static_assert(sizeof(ours::our_field) == sizeof(std::declval<theirs>().their_field))

namespace {

namespace amdgpu = gputap::detail::amdgpu;
namespace i915 = gputap::detail::i915_pmu;
namespace panfrost = gputap::detail::panfrost_uapi;

template <class Enum>
constexpr auto number(Enum value) {
  return static_cast<std::underlying_type_t<Enum>>(value);
}

// --- The DRM core ---

using version = gputap::detail::drm_version;
static_assert(gputap::detail::drm_ioctl_version == DRM_IOCTL_VERSION);
static_assert(sizeof(version) == sizeof(drm_version));
SAME_FIELD(version, major, drm_version, version_major);
SAME_FIELD(version, minor, drm_version, version_minor);
SAME_FIELD(version, patch_level, drm_version, version_patchlevel);
SAME_FIELD(version, name_length, drm_version, name_len);
SAME_FIELD(version, name, drm_version, name);
SAME_FIELD(version, date_length, drm_version, date_len);
SAME_FIELD(version, date, drm_version, date);
SAME_FIELD(version, description_length, drm_version, desc_len);
SAME_FIELD(version, description, drm_version, desc);

// --- amdgpu ---

static_assert(amdgpu::ioctl_info == DRM_IOCTL_AMDGPU_INFO);
static_assert(sizeof(amdgpu::info_request) == sizeof(drm_amdgpu_info));
SAME_FIELD(amdgpu::info_request, return_pointer, drm_amdgpu_info, return_pointer);
SAME_FIELD(amdgpu::info_request, return_size, drm_amdgpu_info, return_size);
SAME_FIELD(amdgpu::info_request, query, drm_amdgpu_info, query);
SAME_FIELD(amdgpu::info_request, dword_offset, drm_amdgpu_info, read_mmr_reg.dword_offset);
SAME_FIELD(amdgpu::info_request, count, drm_amdgpu_info, read_mmr_reg.count);
SAME_FIELD(amdgpu::info_request, instance, drm_amdgpu_info, read_mmr_reg.instance);
SAME_FIELD(amdgpu::info_request, flags, drm_amdgpu_info, read_mmr_reg.flags);

SAME_FIELD(amdgpu::device_info, family, drm_amdgpu_info_device, family);
static_assert(sizeof(amdgpu::device_info) == offsetof(drm_amdgpu_info_device, num_shader_engines));

static_assert(amdgpu::read_register == AMDGPU_INFO_READ_MMR_REG);
static_assert(amdgpu::read_device_info == AMDGPU_INFO_DEV_INFO);
constexpr unsigned every_engine = AMDGPU_INFO_MMR_SE_INDEX_MASK << AMDGPU_INFO_MMR_SE_INDEX_SHIFT;
constexpr unsigned every_array = AMDGPU_INFO_MMR_SH_INDEX_MASK << AMDGPU_INFO_MMR_SH_INDEX_SHIFT;
static_assert((amdgpu::every_instance & every_engine) == every_engine);
static_assert((amdgpu::every_instance & every_array) == every_array);
static_assert(amdgpu::first_gfx9_family == AMDGPU_FAMILY_AI);
static_assert(amdgpu::first_gfx10_family == AMDGPU_FAMILY_NV);
static_assert(amdgpu::last_gfx12_family == AMDGPU_FAMILY_GC_12_0_0);

using gputap::mock::amd_family;
static_assert(number(amd_family::ai) == AMDGPU_FAMILY_AI);
static_assert(number(amd_family::rv) == AMDGPU_FAMILY_RV);
static_assert(number(amd_family::nv) == AMDGPU_FAMILY_NV);
static_assert(number(amd_family::vgh) == AMDGPU_FAMILY_VGH);
static_assert(number(amd_family::gc_11_0_0) == AMDGPU_FAMILY_GC_11_0_0);
static_assert(number(amd_family::yc) == AMDGPU_FAMILY_YC);
static_assert(number(amd_family::gc_11_0_1) == AMDGPU_FAMILY_GC_11_0_1);
static_assert(number(amd_family::gc_10_3_6) == AMDGPU_FAMILY_GC_10_3_6);
static_assert(number(amd_family::gc_11_5_0) == AMDGPU_FAMILY_GC_11_5_0);
static_assert(number(amd_family::gc_10_3_7) == AMDGPU_FAMILY_GC_10_3_7);
static_assert(number(amd_family::gc_12_0_0) == AMDGPU_FAMILY_GC_12_0_0);

// --- panfrost ---

static_assert(number(panfrost::param::product_id) == DRM_PANFROST_PARAM_GPU_PROD_ID);
static_assert(number(panfrost::param::shader_present) == DRM_PANFROST_PARAM_SHADER_PRESENT);
static_assert(number(panfrost::param::l2_present) == DRM_PANFROST_PARAM_L2_PRESENT);
static_assert(number(panfrost::param::l2_features) == DRM_PANFROST_PARAM_L2_FEATURES);
static_assert(number(panfrost::param::mem_features) == DRM_PANFROST_PARAM_MEM_FEATURES);

static_assert(panfrost::get_param::request == DRM_IOCTL_PANFROST_GET_PARAM);
static_assert(sizeof(panfrost::get_param) == sizeof(drm_panfrost_get_param));
SAME_FIELD(panfrost::get_param, param, drm_panfrost_get_param, param);
SAME_FIELD(panfrost::get_param, pad, drm_panfrost_get_param, pad);
SAME_FIELD(panfrost::get_param, value, drm_panfrost_get_param, value);

static_assert(panfrost::perfcnt_enable::request == DRM_IOCTL_PANFROST_PERFCNT_ENABLE);
static_assert(sizeof(panfrost::perfcnt_enable) == sizeof(drm_panfrost_perfcnt_enable));
SAME_FIELD(panfrost::perfcnt_enable, enable, drm_panfrost_perfcnt_enable, enable);
SAME_FIELD(panfrost::perfcnt_enable, counter_set, drm_panfrost_perfcnt_enable, counterset);

// These headers have only the start of Linux 7.3's struct. The DRM core goes by the number, and
// copies what both sides have.
static_assert(panfrost::perfcnt_dump::request == _IOWR(_IOC_TYPE(DRM_IOCTL_PANFROST_PERFCNT_DUMP),
                                                       _IOC_NR(DRM_IOCTL_PANFROST_PERFCNT_DUMP),
                                                       panfrost::perfcnt_dump));
SAME_FIELD(panfrost::perfcnt_dump, buffer, drm_panfrost_perfcnt_dump, buf_ptr);
static_assert(offsetof(panfrost::perfcnt_dump, state) == sizeof(drm_panfrost_perfcnt_dump));

// --- i915's PMU ---

static_assert(i915::first_other == __I915_PMU_OTHER(0));
static_assert(i915::gt_mask == ~std::uint64_t{0} << __I915_PMU_GT_SHIFT);
static_assert(i915::actual_frequency == I915_PMU_ACTUAL_FREQUENCY);
static_assert(i915::requested_frequency == I915_PMU_REQUESTED_FREQUENCY);
static_assert(i915::interrupts == I915_PMU_INTERRUPTS);
static_assert(i915::rc6_residency == I915_PMU_RC6_RESIDENCY);
static_assert(i915::awake_time == I915_PMU_SOFTWARE_GT_AWAKE_TIME);
static_assert(i915::is_engine_busy(I915_PMU_ENGINE_BUSY(0xff, 0xff)));
static_assert(!i915::is_engine_busy(I915_PMU_ENGINE_WAIT(0, 0)));
static_assert(!i915::is_engine_busy(I915_PMU_ENGINE_SEMA(0, 0)));
static_assert(!i915::is_engine_busy(I915_PMU_ACTUAL_FREQUENCY));
static_assert(i915::engine_class(I915_PMU_ENGINE_SEMA(I915_ENGINE_CLASS_COMPUTE, 0xff)) ==
              I915_ENGINE_CLASS_COMPUTE);

}  // namespace
