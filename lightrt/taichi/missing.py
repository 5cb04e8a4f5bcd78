"""What Taichi has and this dialect lacks, so that each says so by name."""


class Missing(NotImplementedError, AttributeError):
    """An AttributeError too, so that `hasattr` can be asked."""


_FEATURES = {
    "sparse data structures": "activate append bitmasked deactivate deactivate_all deactivate_all_snodes dynamic "
    "is_active length no_activate pointer sparse",
    "hardware counters": "CuptiMetric collect_kernel_profiler_metrics get_predefined_cupti_metrics "
    "set_kernel_profiler_metrics",
    "3-D scenes": "Camera ProjectionMode Scene get_scene make_camera scene",
    "16-bit and quantised types": "BitpackedFields f16 float16 quant quant_array",
    "meshes, textures, argument packs or graphs": "ArgPack Format Mesh MeshInstance Texture argpack graph mesh_local "
    "mesh_patch_idx rw_texture texture texture_type",
    "ahead-of-time or SIMT modules": "DeviceCapability aot global_thread_idx simt",
    "copies to and from Paddle": "from_paddle to_paddle",
}


def missing(owner: str, name: str) -> Missing:
    for feature, names in _FEATURES.items():
        if name in names.split():
            return Missing(f"{owner}.{name}: lightrt.taichi does not implement Taichi's {feature}")
    return Missing(f"lightrt.taichi has no {owner}.{name}")
