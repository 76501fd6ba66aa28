import { QueryClient, type UseMutationResult, type UseQueryResult, useMutation, useQuery } from "@tanstack/react-query";
import { isTransient, request } from "./client.ts";

export const POLL_MS = 2000;

// A browser that is offline can still reach a server on its own machine.
export const queryClient = new QueryClient({
  defaultOptions: {
    queries: { networkMode: "always", retry: (failures, error) => failures < 1 && isTransient(error) },
    mutations: { networkMode: "always" },
  },
});

/** Reads a path, which is also its key in the cache. */
export function useResource<Body>(
  path: string,
  { live = false, enabled = true }: { live?: boolean | ((body: Body) => boolean); enabled?: boolean } = {},
): UseQueryResult<Body> {
  return useQuery<Body>({
    queryKey: [path],
    queryFn: ({ signal }) => request(path, { signal }),
    enabled,
    refetchInterval: ({ state: { data, error } }) => {
      if (error) return isTransient(error) && POLL_MS;
      return (typeof live === "function" ? data !== undefined && live(data) : live) && POLL_MS;
    },
  });
}

/** A change. It is pending until what is on screen has been read again, since even a refusal means that it moved. */
export function useAction<Result, Input = void>(
  act: (input: Input) => Promise<Result>,
  onSuccess?: (result: Result) => void,
): UseMutationResult<Result, Error, Input> {
  return useMutation({ mutationFn: act, onSuccess, onSettled: () => queryClient.invalidateQueries() });
}
