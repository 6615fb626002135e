// The msm driver, for Adreno. It has no PMU and no ioctl of its own here.
#include "drivers.hpp"

namespace gputap::inline v2::mock::internal {

const personality msm_personality{.id = driver::msm,
                                  .name = "msm",
                                  .description = "MSM Snapdragon DRM",
                                  .version = {1, 12, 0},
                                  .compatible = "qcom,adreno"};

}  // namespace gputap::inline v2::mock::internal
