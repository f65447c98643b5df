// A Vulkan layer between wgformer and a driver that has no GPU behind it.
//
// It keeps every submission from the driver and reports it as finished. Into the folder that
// CAPTURE_FOLDER names, it writes for the Nth compute pipeline:
//
//     N.spv     its SPIR-V
//     N.label   the name that wgpu gave it
//     N.stats   the compiler's statistics, a name and a value on each line
//     N.isa     the machine code, if the driver shows it
//
// and in dispatches.txt a line for each submitted dispatch: N, the three counts of workgroups, and
// the words of its uniform parameters. It serves one device at a time.

#include <vulkan/vk_layer.h>
#include <vulkan/vulkan.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <functional>
#include <iostream>
#include <map>
#include <mutex>
#include <string>
#include <vector>

namespace {

template <typename Handle>
struct Place {
    Handle handle;
    VkDeviceSize offset;
};

struct Commands {
    size_t pipeline;
    VkDescriptorSet descriptors;
    // What stands in for the GPU's work, when the command buffer is submitted.
    std::vector<std::function<void()>> actions;
};

// wgformer may call from several threads. Every hook that touches what follows holds this lock.
std::mutex lock;

PFN_vkGetInstanceProcAddr next_instance_function;
PFN_vkGetDeviceProcAddr next_device_function;
VkInstance the_instance;
VkDevice the_device;

size_t pipeline_count;
std::map<VkPipeline, size_t> pipeline_numbers;
std::map<VkShaderModule, std::string> spirv;
std::map<VkCommandBuffer, Commands> recorded;
std::map<VkSemaphore, uint64_t> semaphore_values;

// Parameters reach a shader by a copy from a mapped buffer into a uniform one. No GPU makes that
// copy, so the layer makes it, into contents that it keeps for each uniform buffer.
std::map<VkDeviceMemory, const char *> mapped_memory;
std::map<VkBuffer, Place<VkDeviceMemory>> buffer_memory;
std::map<VkBuffer, std::vector<uint32_t>> uniform_contents;
std::map<VkDescriptorSet, VkDescriptorBufferInfo> uniform_bindings;

#define NEXT(name) reinterpret_cast<PFN_##name>(next_device_function(the_device, #name))

std::ofstream create_file(const std::string &name) {
    const char *folder = std::getenv("CAPTURE_FOLDER");
    std::ofstream file;
    if (folder) file.open(std::string(folder) + "/" + name, std::ios::binary);
    if (!file.is_open()) {
        std::cerr << "The capture layer cannot write " << name << " in CAPTURE_FOLDER.\n";
        std::abort();
    }
    return file;
}

std::ofstream create_file(size_t pipeline, const char *suffix) {
    return create_file(std::to_string(pipeline) + suffix);
}

std::ofstream &dispatch_log() {
    static std::ofstream log = create_file("dispatches.txt");
    return log;
}

// Takes this layer's link off the loader's chain, which tells where the next layer is.
template <typename LoaderInfo>
auto take_link(const void *chain, VkStructureType type) {
    auto info = static_cast<LoaderInfo *>(const_cast<void *>(chain));
    while (info->sType != type || info->function != VK_LAYER_LINK_INFO) {
        info = static_cast<LoaderInfo *>(const_cast<void *>(info->pNext));
    }
    auto link = info->u.pLayerInfo;
    info->u.pLayerInfo = link->pNext;
    return link;
}

VkResult CreateInstance(const VkInstanceCreateInfo *info, const VkAllocationCallbacks *allocator,
                        VkInstance *instance) {
    auto link = take_link<VkLayerInstanceCreateInfo>(
        info->pNext, VK_STRUCTURE_TYPE_LOADER_INSTANCE_CREATE_INFO);
    next_instance_function = link->pfnNextGetInstanceProcAddr;
    auto create = next_instance_function(nullptr, "vkCreateInstance");
    VkResult result = reinterpret_cast<PFN_vkCreateInstance>(create)(info, allocator, instance);
    the_instance = *instance;
    return result;
}

// Adds the extension by which a driver shows what it compiled.
VkResult CreateDevice(VkPhysicalDevice adapter, const VkDeviceCreateInfo *info,
                      const VkAllocationCallbacks *allocator, VkDevice *device) {
    auto link = take_link<VkLayerDeviceCreateInfo>(info->pNext,
                                                   VK_STRUCTURE_TYPE_LOADER_DEVICE_CREATE_INFO);
    next_device_function = link->pfnNextGetDeviceProcAddr;

    std::vector<const char *> extensions(
        info->ppEnabledExtensionNames, info->ppEnabledExtensionNames + info->enabledExtensionCount);
    extensions.push_back(VK_KHR_PIPELINE_EXECUTABLE_PROPERTIES_EXTENSION_NAME);
    VkPhysicalDevicePipelineExecutablePropertiesFeaturesKHR feature{
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PIPELINE_EXECUTABLE_PROPERTIES_FEATURES_KHR,
        .pNext = const_cast<void *>(info->pNext),
        .pipelineExecutableInfo = VK_TRUE,
    };
    VkDeviceCreateInfo extended = *info;
    extended.pNext = &feature;
    extended.enabledExtensionCount = extensions.size();
    extended.ppEnabledExtensionNames = extensions.data();

    auto create = reinterpret_cast<PFN_vkCreateDevice>(
        link->pfnNextGetInstanceProcAddr(the_instance, "vkCreateDevice"));
    VkResult result = create(adapter, &extended, allocator, device);
    the_device = *device;
    return result;
}

// Pipelines

VkResult CreateShaderModule(VkDevice device, const VkShaderModuleCreateInfo *info,
                            const VkAllocationCallbacks *allocator, VkShaderModule *module) {
    VkResult result = NEXT(vkCreateShaderModule)(device, info, allocator, module);
    std::lock_guard held(lock);
    spirv[*module].assign(reinterpret_cast<const char *>(info->pCode), info->codeSize);
    return result;
}

void write_statistics(const VkPipelineExecutableInfoKHR &executable, size_t number) {
    auto query = NEXT(vkGetPipelineExecutableStatisticsKHR);
    uint32_t count = 0;
    query(the_device, &executable, &count, nullptr);
    std::vector<VkPipelineExecutableStatisticKHR> statistics(
        count, {.sType = VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_STATISTIC_KHR});
    query(the_device, &executable, &count, statistics.data());

    std::ofstream file = create_file(number, ".stats");
    for (const auto &[type, next, name, description, format, value] : statistics) {
        file << name << '\t';
        switch (format) {
            case VK_PIPELINE_EXECUTABLE_STATISTIC_FORMAT_BOOL32_KHR: file << value.b32; break;
            case VK_PIPELINE_EXECUTABLE_STATISTIC_FORMAT_INT64_KHR: file << value.i64; break;
            case VK_PIPELINE_EXECUTABLE_STATISTIC_FORMAT_FLOAT64_KHR: file << value.f64; break;
            default: file << value.u64;
        }
        file << '\n';
    }
}

// A driver lists its representations in the order of compilation, so machine code is the last.
void write_machine_code(const VkPipelineExecutableInfoKHR &executable, size_t number) {
    auto query = NEXT(vkGetPipelineExecutableInternalRepresentationsKHR);
    uint32_t count = 0;
    query(the_device, &executable, &count, nullptr);
    if (count == 0) return;
    std::vector<VkPipelineExecutableInternalRepresentationKHR> stages(
        count, {.sType = VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_INTERNAL_REPRESENTATION_KHR});
    query(the_device, &executable, &count, stages.data());

    std::string text(stages.back().dataSize, '\0');
    stages.back().pData = text.data();
    query(the_device, &executable, &count, stages.data());
    create_file(number, ".isa") << text.c_str();
}

VkResult CreateComputePipelines(VkDevice device, VkPipelineCache cache, uint32_t count,
                                const VkComputePipelineCreateInfo *infos,
                                const VkAllocationCallbacks *allocator, VkPipeline *pipelines) {
    std::vector<VkComputePipelineCreateInfo> capturing(infos, infos + count);
    for (auto &info : capturing) {
        info.flags |= VK_PIPELINE_CREATE_CAPTURE_STATISTICS_BIT_KHR |
                      VK_PIPELINE_CREATE_CAPTURE_INTERNAL_REPRESENTATIONS_BIT_KHR;
    }
    VkResult result =
        NEXT(vkCreateComputePipelines)(device, cache, count, capturing.data(), allocator, pipelines);
    if (result != VK_SUCCESS) return result;

    std::lock_guard held(lock);
    for (uint32_t index = 0; index < count; index++) {
        size_t number = pipeline_count++;
        pipeline_numbers[pipelines[index]] = number;
        VkPipelineExecutableInfoKHR executable{
            .sType = VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_INFO_KHR,
            .pipeline = pipelines[index],
        };
        create_file(number, ".spv") << spirv.at(infos[index].stage.module);
        write_statistics(executable, number);
        write_machine_code(executable, number);
    }
    return VK_SUCCESS;
}

VkResult SetDebugUtilsObjectNameEXT(VkDevice, const VkDebugUtilsObjectNameInfoEXT *info) {
    if (info->objectType == VK_OBJECT_TYPE_PIPELINE) {
        std::lock_guard held(lock);
        auto pipeline = reinterpret_cast<VkPipeline>(info->objectHandle);
        create_file(pipeline_numbers.at(pipeline), ".label") << info->pObjectName;
    }
    return VK_SUCCESS;
}

// Parameters

VkResult MapMemory(VkDevice device, VkDeviceMemory memory, VkDeviceSize offset, VkDeviceSize size,
                   VkMemoryMapFlags flags, void **address) {
    VkResult result = NEXT(vkMapMemory)(device, memory, offset, size, flags, address);
    std::lock_guard held(lock);
    if (result == VK_SUCCESS) mapped_memory[memory] = static_cast<char *>(*address) - offset;
    return result;
}

void FreeMemory(VkDevice device, VkDeviceMemory memory, const VkAllocationCallbacks *allocator) {
    std::lock_guard held(lock);
    mapped_memory.erase(memory);
    NEXT(vkFreeMemory)(device, memory, allocator);
}

VkResult CreateBuffer(VkDevice device, const VkBufferCreateInfo *info,
                      const VkAllocationCallbacks *allocator, VkBuffer *buffer) {
    VkResult result = NEXT(vkCreateBuffer)(device, info, allocator, buffer);
    std::lock_guard held(lock);
    // The handle may be that of a buffer which has been destroyed.
    uniform_contents.erase(*buffer);
    if (info->usage & VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT) {
        uniform_contents[*buffer].resize((info->size + 3) / 4);
    }
    return result;
}

VkResult BindBufferMemory(VkDevice device, VkBuffer buffer, VkDeviceMemory memory,
                          VkDeviceSize offset) {
    std::lock_guard held(lock);
    buffer_memory[buffer] = {memory, offset};
    return NEXT(vkBindBufferMemory)(device, buffer, memory, offset);
}

void UpdateDescriptorSets(VkDevice device, uint32_t write_count, const VkWriteDescriptorSet *writes,
                          uint32_t copy_count, const VkCopyDescriptorSet *copies) {
    std::lock_guard held(lock);
    for (uint32_t index = 0; index < write_count; index++) {
        if (writes[index].descriptorType == VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER) {
            uniform_bindings[writes[index].dstSet] = *writes[index].pBufferInfo;
        }
    }
    NEXT(vkUpdateDescriptorSets)(device, write_count, writes, copy_count, copies);
}

void copy_parameters(VkBuffer source, VkBuffer destination, const VkBufferCopy &region) {
    auto [memory, offset] = buffer_memory.at(source);
    if (!mapped_memory.contains(memory) || !uniform_contents.contains(destination)) return;
    std::memcpy(&uniform_contents[destination][region.dstOffset / 4],
                mapped_memory[memory] + offset + region.srcOffset, region.size);
}

void log_parameters(VkDescriptorSet descriptors) {
    if (!uniform_bindings.contains(descriptors)) return;
    auto [buffer, offset, range] = uniform_bindings[descriptors];
    const auto &words = uniform_contents[buffer];
    size_t first = offset / 4;
    size_t end = std::min<size_t>(words.size(), first + range / 4);
    while (end > first && words[end - 1] == 0) end--;
    for (size_t index = first; index < end; index++) dispatch_log() << ' ' << words[index];
}

// Commands. These never reach the driver, which would only encode them for a GPU.

VkResult BeginCommandBuffer(VkCommandBuffer commands, const VkCommandBufferBeginInfo *info) {
    std::lock_guard held(lock);
    recorded[commands] = {};
    return NEXT(vkBeginCommandBuffer)(commands, info);
}

void CmdCopyBuffer(VkCommandBuffer commands, VkBuffer source, VkBuffer destination, uint32_t count,
                   const VkBufferCopy *regions) {
    std::lock_guard held(lock);
    for (uint32_t index = 0; index < count; index++) {
        recorded[commands].actions.push_back(
            [=, region = regions[index]] { copy_parameters(source, destination, region); });
    }
}

void CmdBindPipeline(VkCommandBuffer commands, VkPipelineBindPoint, VkPipeline pipeline) {
    std::lock_guard held(lock);
    recorded[commands].pipeline = pipeline_numbers.at(pipeline);
}

void CmdBindDescriptorSets(VkCommandBuffer commands, VkPipelineBindPoint, VkPipelineLayout,
                           uint32_t, uint32_t, const VkDescriptorSet *sets, uint32_t,
                           const uint32_t *) {
    std::lock_guard held(lock);
    recorded[commands].descriptors = sets[0];
}

void CmdDispatch(VkCommandBuffer commands, uint32_t x, uint32_t y, uint32_t z) {
    std::lock_guard held(lock);
    Commands &state = recorded[commands];
    state.actions.push_back([=, pipeline = state.pipeline, descriptors = state.descriptors] {
        dispatch_log() << pipeline << ' ' << x << ' ' << y << ' ' << z;
        log_parameters(descriptors);
        dispatch_log() << '\n';
    });
}

// Submissions

void signal_semaphores(const VkSubmitInfo &submission) {
    auto link = static_cast<const VkBaseInStructure *>(submission.pNext);
    while (link && link->sType != VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO) {
        link = link->pNext;
    }
    if (!link) return;
    auto timeline = reinterpret_cast<const VkTimelineSemaphoreSubmitInfo *>(link);
    for (uint32_t index = 0; index < timeline->signalSemaphoreValueCount; index++) {
        semaphore_values[submission.pSignalSemaphores[index]] =
            timeline->pSignalSemaphoreValues[index];
    }
}

VkResult QueueSubmit(VkQueue, uint32_t count, const VkSubmitInfo *submissions, VkFence) {
    std::lock_guard held(lock);
    for (auto submission = submissions; submission < submissions + count; submission++) {
        for (uint32_t index = 0; index < submission->commandBufferCount; index++) {
            for (auto &action : recorded[submission->pCommandBuffers[index]].actions) action();
        }
        signal_semaphores(*submission);
    }
    dispatch_log().flush();
    return VK_SUCCESS;
}

VkResult GetSemaphoreCounterValue(VkDevice, VkSemaphore semaphore, uint64_t *value) {
    std::lock_guard held(lock);
    *value = semaphore_values[semaphore];
    return VK_SUCCESS;
}

VkResult WaitSemaphores(VkDevice, const VkSemaphoreWaitInfo *, uint64_t) { return VK_SUCCESS; }

VkResult DeviceWaitIdle(VkDevice) { return VK_SUCCESS; }

VkResult QueueWaitIdle(VkQueue) { return VK_SUCCESS; }

// The entry points for the Vulkan loader

PFN_vkVoidFunction GetInstanceProcAddr(VkInstance instance, const char *name);
PFN_vkVoidFunction GetDeviceProcAddr(VkDevice device, const char *name);

// The first cast makes the compiler check the hook's signature.
#define HOOK(name) {"vk" #name, reinterpret_cast<PFN_vkVoidFunction>(static_cast<PFN_vk##name>(name))}

PFN_vkVoidFunction find_hook(std::string name) {
    static const std::map<std::string, PFN_vkVoidFunction> hooks = {
        HOOK(GetInstanceProcAddr),   HOOK(GetDeviceProcAddr),
        HOOK(CreateInstance),        HOOK(CreateDevice),
        HOOK(CreateShaderModule),    HOOK(CreateComputePipelines),
        HOOK(MapMemory),             HOOK(SetDebugUtilsObjectNameEXT),
        HOOK(FreeMemory),            HOOK(CreateBuffer),
        HOOK(BindBufferMemory),      HOOK(UpdateDescriptorSets),
        HOOK(BeginCommandBuffer),    HOOK(CmdCopyBuffer),
        HOOK(CmdBindPipeline),       HOOK(CmdBindDescriptorSets),
        HOOK(CmdDispatch),           HOOK(QueueSubmit),
        HOOK(WaitSemaphores),        HOOK(GetSemaphoreCounterValue),
        HOOK(DeviceWaitIdle),        HOOK(QueueWaitIdle),
    };
    // Timeline semaphores were an extension before Vulkan 1.2.
    if (name.ends_with("KHR")) name.resize(name.size() - 3);
    auto found = hooks.find(name);
    return found == hooks.end() ? nullptr : found->second;
}

PFN_vkVoidFunction GetInstanceProcAddr(VkInstance instance, const char *name) {
    if (auto hook = find_hook(name)) return hook;
    return next_instance_function ? next_instance_function(instance, name) : nullptr;
}

PFN_vkVoidFunction GetDeviceProcAddr(VkDevice device, const char *name) {
    if (auto hook = find_hook(name)) return hook;
    return next_device_function(device, name);
}

}  // namespace

extern "C" VkResult vkNegotiateLoaderLayerInterfaceVersion(VkNegotiateLayerInterface *interface) {
    interface->loaderLayerInterfaceVersion = 2;
    interface->pfnGetInstanceProcAddr = GetInstanceProcAddr;
    interface->pfnGetDeviceProcAddr = GetDeviceProcAddr;
    interface->pfnGetPhysicalDeviceProcAddr = nullptr;
    return VK_SUCCESS;
}
