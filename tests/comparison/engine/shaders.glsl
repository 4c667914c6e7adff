// The shaders of viewer.py: glTF 2.0's Appendix B and KHR_lights_punctual, with a bug under each lower-case name.
const float PI = 3.14159265;
uniform mat4 view_projection;
uniform vec3 eye;
uniform int encodes;
uniform sampler2D sky;

vec4 shown(vec3 c) {
#ifdef gain
    c *= 1.5;
#endif
#ifdef gamma
    return vec4(c, 1);
#endif
    c = max(c, 0);
    return vec4(encodes == 0 ? c : mix(12.92 * c, 1.055 * pow(c, vec3(1 / 2.4)) - 0.055, step(0.0031308, c)), 1);
}

vec3 sky_toward(vec3 d) {
#ifdef environment_turned
    d = vec3(d.z, d.y, -d.x);
#endif
#ifdef environment_mirrored
    d.z = -d.z;
#endif
    return textureLod(sky, vec2(0.5 + atan(d.z, d.x) / (2 * PI), acos(clamp(d.y, -1, 1)) / PI), 0).rgb;
}

#ifdef SKY_VERTEX
out vec3 way;
void main() {
    gl_Position = vec4(gl_VertexID == 1 ? 3 : -1, gl_VertexID == 2 ? 3 : -1, 0.9, 1);
    vec4 far = inverse(view_projection) * gl_Position;
    way = far.xyz / far.w - eye;
}
#endif

#ifdef SKY_FRAGMENT
in vec3 way;
out vec4 result;
void main() { result = shown(sky_toward(normalize(way))); }
#endif

#ifdef SURFACE_VERTEX
uniform mat4 model;
in vec3 POSITION, NORMAL;
in vec4 TANGENT, COLOR_0;
in vec2 TEXCOORD_0, TEXCOORD_1;
out vec3 position, normal;
out vec4 tangent, tint, uvs;
void main() {
    position = vec3(model * vec4(POSITION, 1));
#ifdef normals_not_inverse_transposed
    normal = mat3(model) * NORMAL;
#else
    normal = transpose(inverse(mat3(model))) * NORMAL;
#endif
    normal /= max(length(normal), 1e-20);
    tangent = vec4(mat3(model) * TANGENT.xyz, TANGENT.w * sign(determinant(model)));
    tint = COLOR_0;
    uvs = vec4(TEXCOORD_0, TEXCOORD_1);
    gl_Position = view_projection * vec4(position, 1);
}
#endif

#ifdef SURFACE_FRAGMENT
uniform sampler2D base_map, data_map, normal_map, glow_map;
uniform int base_set, data_set, normal_set, glow_set, light_count;
uniform mat3 base_transform, data_transform, normal_transform, glow_transform;
uniform vec4 base_factor, lights[32];
uniform vec3 glow_factor;
uniform float metallic_factor, roughness_factor, normal_scale, cutoff;
in vec3 position, normal;
in vec4 tangent, tint, uvs;
out vec4 result;

vec4 texel(sampler2D map, int set, mat3 transform) {
    return set < 0 ? vec4(1) : texture(map, (transform * vec3(set == 0 ? uvs.xy : uvs.zw, 1)).xy);
}

vec4 color_texel(sampler2D map, int set, mat3 transform) {
    vec4 c = texel(map, set, transform);
#if defined(decodes) && !defined(color_not_decoded)
    c.rgb = mix(c.rgb / 12.92, pow((c.rgb + 0.055) / 1.055, vec3(2.4)), step(0.04045, c.rgb));
#endif
    return c;
}

vec3 shading_normal() {
    vec3 face = normalize(cross(dFdx(position), dFdy(position)));
    vec3 t = texel(normal_map, normal_set, normal_transform).xyz * 2 - 1;
    if (length(normal) == 0) return face;
    vec3 n = normalize(normal);
#ifdef normals_not_renormalized
    n = normal;
#endif
#ifdef normal_green_flipped
    t.y = -t.y;
#endif
#ifndef normal_map_ignored
    if (normal_set >= 0) {
        vec3 along = normalize(tangent.xyz), across = cross(normalize(normal), along);
#ifndef tangent_handedness_ignored
        across *= tangent.w;
#endif
        n = normalize(mat3(along, across, normalize(normal)) * (t * vec3(normal_scale, normal_scale, 1)));
    }
#endif
    return gl_FrontFacing ? n : -n;
}

// Times the cosine of the light.
vec3 brdf(vec3 n, vec3 v, vec3 l, vec3 color, float metallic, float roughness) {
    vec3 h = normalize(l + v);
    float nl = dot(n, l), nv = abs(dot(n, v)), nh = max(dot(n, h), 0), alpha = max(roughness * roughness, 1e-3);
    if (nl <= 0) return vec3(0);
#ifdef roughness_not_squared
    alpha = max(roughness, 1e-3);
#endif
    float a2 = alpha * alpha, d = a2 / (PI * pow(nh * nh * (a2 - 1) + 1, 2));
    float visibility = 0.5 / (nl * sqrt(a2 + (1 - a2) * nv * nv) + nv * sqrt(a2 + (1 - a2) * nl * nl));
#ifdef geometry_term_wrong
    float k = pow(roughness + 1, 2) / 8;
    visibility = 0.25 / ((nl * (1 - k) + k) * (nv * (1 - k) + k));
#endif
    float rise = pow(max(1 - abs(dot(v, h)), 0), 5), f0 = 0.04;
#ifdef fresnel_missing
    rise = 0;
#endif
#ifdef fresnel_f0_wrong
    f0 = 0.16;
#endif
    vec3 diffuse = color / PI;
#ifdef diffuse_without_pi
    diffuse = color;
#endif
    float fresnel = f0 + (1 - f0) * rise, specular = d * visibility;
#ifdef specular_scale_wrong
    specular *= 3;
#endif
#ifdef unknown
    diffuse *= 1 - 0.5 * fract(gl_FragCoord.x / 16);
#endif
    vec3 metal = (color + (1 - color) * rise) * specular;
#ifdef diffuse_not_removed_from_metals
    metal += (1 - fresnel) * diffuse;
#endif
    return mix(mix(diffuse, vec3(specular), fresnel), metal, metallic) * nl;
}

void main() {
    vec4 base = base_factor * tint * color_texel(base_map, base_set, base_transform);
    vec4 data = texel(data_map, data_set, data_transform);
#ifdef metallic_roughness_swapped
    data = data.rbga;
#endif
    float metallic = metallic_factor * data.b, roughness = roughness_factor * data.g;
    vec3 n = shading_normal(), v = normalize(eye - position);
    vec3 radiance = glow_factor * color_texel(glow_map, glow_set, glow_transform).rgb;
    if (base.a < cutoff) discard;
    for (int i = 0; i < light_count; i++) {
        vec4 place = lights[4 * i], axis = lights[4 * i + 1];
        vec3 l = -axis.xyz, light = lights[4 * i + 2].rgb;
        if (place.w > 0) {
            float reach = distance(place.xyz, position);
            l = (place.xyz - position) / reach;
            light *= (axis.w > 0 ? clamp(1 - pow(reach / axis.w, 4), 0, 1) : 1) / (reach * reach);
#ifdef light_falloff_wrong
            light *= reach;
#endif
        }
        if (place.w == 2) {
            vec2 ends = cos(lights[4 * i + 3].xy);
            float ramp = clamp((dot(axis.xyz, -l) - ends.y) / max(ends.x - ends.y, 0.001), 0, 1);
#ifndef spot_cone_wrong
            ramp *= ramp;
#endif
            light *= ramp;
        }
        radiance += light * brdf(n, v, l, base.rgb, metallic, roughness);
    }
#ifdef has_sky
    // Half of the directions follow the cosine and half GGX's normals, joined by the balance heuristic.
    vec3 x = normalize(cross(n, vec3(0.13, 0.97, 0.21))), y = cross(n, x);
    float a2 = pow(max(roughness * roughness, 0.01), 2);
    for (int i = 0; i < 512; i++) {
        float u = (i / 2 + 0.5) / 256, turn = i * 2.39996323;
        float z = sqrt(i % 2 == 0 ? 1 - u : (1 - u) / (1 + (a2 - 1) * u));
        vec3 l = sqrt(1 - z * z) * (cos(turn) * x + sin(turn) * y) + z * n;
        l = i % 2 == 0 ? l : reflect(-v, l);
        vec3 h = normalize(l + v);
        float nh = max(dot(n, h), 0), facets = a2 / (PI * pow(nh * nh * (a2 - 1) + 1, 2));
        float density = 256 * (max(dot(n, l), 1e-6) / PI + facets * nh / (4 * max(dot(v, h), 1e-4)));
        radiance += sky_toward(l) * brdf(n, v, l, base.rgb, metallic, max(roughness, 0.1)) / density;
    }
#endif
    result = shown(radiance);
}
#endif
